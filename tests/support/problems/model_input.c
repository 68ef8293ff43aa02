#include "model_input.h"

#include "harness.h"

vesta_parameter_group *input_add_parameters(model_input *self, const char *name,
                                            vesta_manifold manifold, int32_t size, int64_t count,
                                            const double *values)
{
    CHECK(self->parameter_groups < MOST_GROUPS);
    vesta_parameter_group *group = &self->parameters[self->parameter_groups++];
    vesta_parameter_group_init(group, sizeof *group);
    group->name = name;
    group->manifold = manifold;
    group->size = size;
    group->count = count;
    group->values = values;
    return group;
}

vesta_residual_group *input_add_residuals(model_input *self, const char *name,
                                          const vesta_residual_kind *kind, int64_t count,
                                          const void *measurements)
{
    CHECK(self->residual_groups < MOST_GROUPS);
    vesta_residual_group *group = &self->residuals[self->residual_groups++];
    vesta_residual_group_init(group, sizeof *group);
    group->name = name;
    group->kind = kind;
    group->count = count;
    group->measurements = measurements;
    return group;
}

vesta_model *input_create_model(const model_input *self, vesta_context *context)
{
    vesta_model *model = NULL;
    CHECK_OK(vesta_model_create(context, &model));
    for (int32_t group = 0, id = -1; group < self->parameter_groups; group++) {
        CHECK_OK(vesta_model_add_parameters(model, &self->parameters[group], &id));
        CHECK(id == group);
    }
    for (int32_t group = 0, id = -1; group < self->residual_groups; group++) {
        CHECK_OK(vesta_model_add_residuals(model, &self->residuals[group], &id));
        CHECK(id == group);
    }
    return model;
}

int32_t step_size_of(vesta_manifold manifold, int32_t size)
{
    return size - (manifold == VESTA_MANIFOLD_QUATERNION || manifold == VESTA_MANIFOLD_SE3 ||
                   manifold == VESTA_MANIFOLD_CAMERA_POSE || manifold == VESTA_MANIFOLD_SPHERE);
}

int64_t input_value_count(const model_input *self, int32_t parameter_group)
{
    return self->parameters[parameter_group].count * self->parameters[parameter_group].size;
}

int64_t input_first_column(const model_input *self, int32_t parameter_group)
{
    int64_t column = 0;
    for (const vesta_parameter_group *group = self->parameters;
         group < self->parameters + parameter_group; group++)
        column += group->count * step_size_of(group->manifold, group->size);
    return column;
}

uint32_t held_coordinates(const vesta_parameter_group *group, int64_t block)
{
    if (group->constant_blocks && group->constant_blocks[block])
        return UINT32_MAX;
    return group->shared_constant_coordinates |
           (group->constant_coordinates ? group->constant_coordinates[block] : 0);
}

double *fetch_values(vesta_model *model, const model_input *input, int32_t parameter_group)
{
    double *values = SCRATCH(double, input_value_count(input, parameter_group));
    CHECK_OK(vesta_model_get_values(model, parameter_group, values, VESTA_MEMORY_HOST));
    return values;
}

double *fetch_residuals(vesta_model *model, const model_input *input, int32_t residual_group)
{
    const vesta_residual_group *group = &input->residuals[residual_group];
    double *residuals = SCRATCH(double, group->count * group->kind->rows);
    CHECK_OK(vesta_model_get_residuals(model, residual_group, residuals, VESTA_MEMORY_HOST));
    return residuals;
}

double fetch_cost(vesta_model *model)
{
    double cost = -1;
    CHECK_OK(vesta_model_get_cost(model, &cost));
    return cost;
}

vesta_model_report fetch_report(const vesta_model *model)
{
    DECLARE(vesta_model_report, report);
    CHECK_OK(vesta_model_get_report(model, &report));
    return report;
}

vesta_minimize_summary solve_model(vesta_model *model)
{
    DECLARE(vesta_minimize_summary, summary);
    CHECK_OK(vesta_model_solve(model, NULL, &summary));
    CHECK_THAT(summary.stop_reason != VESTA_STOP_MAX_ITERATIONS, "it is still at a cost of %g",
               summary.final_cost);
    return summary;
}

linearization fetch_linearization(vesta_model *model, vesta_context *context)
{
    vesta_matrix *matrix = NULL;
    const double *residuals = NULL;
    double *values = NULL;
    vesta_crs_view *view = NULL;
    DECLARE(vesta_crs_arrays, crs);
    CHECK_OK(vesta_model_linearize(model, &matrix, &residuals));
    CHECK_OK(vesta_matrix_values(matrix, &values));
    CHECK_OK(vesta_crs_view_create(matrix, NULL, &view));
    CHECK_OK(vesta_crs_view_set_values(view, values, VESTA_MEMORY_DEVICE));
    CHECK_OK(vesta_crs_view_get_arrays(view, VESTA_PART_WHOLE, &crs));

    int32_t *starts = SCRATCH(int32_t, crs.rows + 1), *columns = SCRATCH(int32_t, crs.entries);
    read_device(context, (crs.rows + 1) * (int64_t)sizeof *starts, crs.row_starts, starts);
    read_device(context, crs.entries * (int64_t)sizeof *columns, crs.column_indices, columns);
    const double *entries = host_copy(context, crs.entries, crs.values);
    const linearization self = {crs.rows, crs.columns, SCRATCH(double, crs.rows *crs.columns),
                                host_copy(context, crs.rows, residuals)};
    for (int64_t row = 0; row < crs.rows; row++)
        for (int32_t entry = starts[row]; entry < starts[row + 1]; entry++)
            self.jacobian[row * crs.columns + columns[entry]] = entries[entry];
    vesta_crs_view_destroy(view);
    return self;
}

/* Gauss-Jordan elimination in place, in long double. */
double *linearization_covariance(const linearization *self)
{
    const int64_t n = self->columns;
    long double *a = SCRATCH(long double, n *n);
    for (const double *row = self->jacobian; row < self->jacobian + self->rows * n; row += n)
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; row[i] != 0 && j < n; j++)
                a[i * n + j] += (long double)row[i] * row[j];
    for (int64_t k = 0; k < n; k++) {
        const long double pivot = a[k * n + k];
        if (pivot == 0)
            continue;
        a[k * n + k] = 1;
        for (int64_t j = 0; j < n; j++)
            a[k * n + j] /= pivot;
        for (int64_t i = 0; i < n; i++) {
            if (i == k)
                continue;
            const long double factor = a[i * n + k];
            a[i * n + k] = 0;
            for (int64_t j = 0; j < n; j++)
                a[i * n + j] -= factor * a[k * n + j];
        }
    }
    double *inverse = SCRATCH(double, n *n);
    for (int64_t i = 0; i < n * n; i++)
        inverse[i] = (double)a[i];
    return inverse;
}
