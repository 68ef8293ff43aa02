#include "models/model_base.h"

#include <stdlib.h>

#include "support/arrays.h"
#include "vesta/vector.h"

vesta_status model_init(model *self, vesta_context *context, double *parameters,
                        int64_t parameter_count)
{
    vesta_device_properties properties;
    vesta_device_properties_init(&properties, sizeof properties);
    VESTA_TRY(from_library(vesta_context_get_properties(context, &properties)));
    self->context = context;
    self->on_device = properties.backend == VESTA_BACKEND_CUDA;
    self->threads = properties.threads;
    self->max_grid_blocks = properties.max_grid_blocks;
    self->parameters = parameters;
    vesta_problem_init(&self->problem, sizeof self->problem);
    self->problem.parameter_count = parameter_count;
    self->problem.memory = VESTA_MEMORY_DEVICE;
    self->problem.user = self;
    return VESTA_OK;
}

vesta_status model_load_kernels(vesta_context *context)
{
    model empty = {0};
    VESTA_TRY(model_init(&empty, context, NULL, 0));
    if (!empty.on_device)
        return VESTA_OK;
    VESTA_TRY(kernels_load(model_launch_site(&empty, vesta_context_stream(context))));
    return from_library(vesta_context_synchronize(context));
}

/* All or one: OpenMP rebuilds its team, slowly, whenever the number changes to any other. */
int model_threads(const model *self, int64_t items)
{
    return items >= MODEL_PARALLEL_ITEMS ? self->threads : 1;
}

launch_site model_launch_site(const model *self, void *stream)
{
    return (launch_site){stream, self->max_grid_blocks};
}

vesta_status model_allocate(model *self, int64_t bytes, void **result)
{
    if (self->buffer_count == MODEL_MOST_BUFFERS)
        return VESTA_FAIL(VESTA_TOO_LARGE, "a model has more than %d buffers", MODEL_MOST_BUFFERS);
    vesta_device_buffer **buffer = &self->buffers[self->buffer_count++];
    VESTA_TRY(from_library(vesta_device_buffer_create(self->context, bytes, buffer)));
    *result = vesta_device_buffer_data(*buffer);
    return VESTA_OK;
}

vesta_status model_share(model *self, const void *array, int64_t bytes, const void **result)
{
    *result = array;
    if (!self->on_device)
        return VESTA_OK;
    void *copy = NULL;
    VESTA_TRY(model_allocate(self, bytes, &copy));
    *result = copy;
    return from_library(vesta_device_buffer_write(self->buffers[self->buffer_count - 1], 0, bytes,
                                                  array, VESTA_MEMORY_HOST));
}

vesta_status model_create_jacobian(model *self, vesta_block_sparse_layout layout, int32_t row_size)
{
    const int64_t count = layout.row_blocks;
    int32_t *sizes = allocate_array(count + 1, sizeof *sizes);
    int64_t *row_cells = allocate_array(count + 1, sizeof *row_cells);
    vesta_status status = VESTA_OUT_OF_HOST_MEMORY;
    if (sizes && row_cells) {
#pragma omp parallel for schedule(static) num_threads(model_threads(self, count))
        for (int64_t row = 0; row <= count; row++) {
            sizes[row] = row_size;
            row_cells[row] = 2 * row;
        }
        layout.row_block_sizes = sizes;
        layout.row_cells = row_cells;
        status = from_library(
            vesta_matrix_create_block_sparse(self->context, &layout, &self->problem.jacobian));
    }
    free(sizes);
    free(row_cells);
    return status;
}

const vesta_problem *model_problem(const model *self)
{
    return &self->problem;
}

double *model_parameters(const model *self)
{
    return self->parameters;
}

vesta_status model_minimize(model *self, const vesta_minimize_options *options,
                            vesta_minimize_summary *summary)
{
    VESTA_TRY(self->localize(self));
    const vesta_status status = from_library(
        vesta_minimize(&self->problem, options, self->parameters, VESTA_MEMORY_HOST, summary));
    const bool has_result =
        status == VESTA_OK || status == VESTA_CANCELLED || status == VESTA_NOT_CONVERGED;
    const double *residuals = NULL;
    if (self->globalize(self) && has_result && summary->accepted_steps > 0)
        VESTA_TRY(model_evaluate(self, &residuals, &summary->final_cost));
    return status;
}

static vesta_status sum_cost(model *self, const vesta_evaluation *at, double *cost)
{
    if (at->costs) /* No term is negative, so their sum is a norm. */
        return from_library(vesta_vector_norm(self->context, self->problem.cost_terms,
                                              VESTA_NORM_ONE, at->costs, cost));
    const int64_t rows = vesta_matrix_rows(self->problem.jacobian);
    VESTA_TRY(
        from_library(vesta_vector_dot(self->context, rows, at->residuals, at->residuals, cost)));
    *cost /= 2;
    return VESTA_OK;
}

vesta_status model_evaluate(model *self, const double **residuals, double *cost)
{
    const vesta_problem *problem = &self->problem;
    const int64_t rows = vesta_matrix_rows(problem->jacobian);
    const int64_t number = sizeof(double);
    if (!self->evaluation) {
        const int64_t count = rows + problem->cost_terms + problem->parameter_count;
        VESTA_TRY(from_library(
            vesta_device_buffer_create(self->context, count * number, &self->evaluation)));
    }
    double *numbers = vesta_device_buffer_data(self->evaluation);
    vesta_evaluation at = {.struct_size = sizeof at,
                           .residuals = numbers,
                           .costs = problem->cost_terms > 0 ? numbers + rows : NULL,
                           .parameters = numbers + rows + problem->cost_terms,
                           .stream = vesta_context_stream(self->context)};
    VESTA_TRY(from_library(vesta_device_buffer_write(
        self->evaluation, (at.parameters - numbers) * number, problem->parameter_count * number,
        self->parameters, VESTA_MEMORY_HOST)));
    VESTA_TRY(from_library(vesta_matrix_values(problem->jacobian, &at.jacobian)));
    VESTA_TRY(problem->evaluate(problem->user, &at));
    *residuals = at.residuals;
    return cost ? sum_cost(self, &at, cost)
                : from_library(vesta_context_synchronize(self->context));
}

void model_destroy(model *self)
{
    if (!self)
        return;
    vesta_matrix_destroy(self->problem.jacobian);
    vesta_device_buffer_destroy(self->evaluation);
    for (int32_t i = 0; i < self->buffer_count; i++)
        vesta_device_buffer_destroy(self->buffers[i]);
    if (self->release)
        self->release(self);
    free(self);
}
