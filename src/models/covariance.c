/*
 * Covariances of a model's blocks. A constant coordinate of a free block has a column of zeros,
 * which a damping of 1 sets apart from the rest. Its variance is then reported as zero.
 */
#include "vesta/covariance.h"
#include "matrix/matrix.h"
#include "models/evaluate.h"
#include "models/jacobian.h"

#include <string.h>

typedef struct covariance_query {
    vesta_model *model;
    int64_t count;
    const vesta_block_id *rows, *columns;
    arena host;
    int32_t *row_blocks, *column_blocks;
    double *values; /* in host memory */
    int64_t value_count;
    vesta_solver *solver;
    vesta_covariance *covariance;
} covariance_query;

static const parameter_group *group_of(const covariance_query *self, vesta_block_id id)
{
    return &self->model->parameters[id.group];
}

static vesta_status find_block(const covariance_query *self, int64_t pair, vesta_block_id id,
                               int32_t *block)
{
    if (check_parameter_group(self->model, id.group) != VESTA_OK)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "for pair %" PRId64 ", %s", pair,
                          vesta_error_message());
    const parameter_group *group = group_of(self, id);
    VESTA_REQUIRE(id.index >= 0 && id.index < group->blocks.count,
                  "pair %" PRId64 " names block %d, but %s has %" PRId64 " blocks", pair, id.index,
                  group->label, group->blocks.count);
    *block = (int32_t)group->first_block + id.index;
    return VESTA_OK;
}

static vesta_status list_pairs(covariance_query *self)
{
    VESTA_TRY(ARENA_ARRAY(&self->host, self->row_blocks, self->count));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->column_blocks, self->count));
    for (int64_t i = 0; i < self->count; i++) {
        VESTA_TRY(find_block(self, i, self->rows[i], &self->row_blocks[i]));
        VESTA_TRY(find_block(self, i, self->columns[i], &self->column_blocks[i]));
        self->value_count += (int64_t)group_of(self, self->rows[i])->blocks.step_size *
                             group_of(self, self->columns[i])->blocks.step_size;
    }
    return ARENA_ARRAY(&self->host, self->values, self->value_count);
}

/* Leaves NULL if no free block has a constant coordinate. */
static vesta_status damp_held_coordinates(covariance_query *self, const double **result)
{
    const vesta_model *model = self->model;
    double *damping = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, damping, model->columns));
    for (int32_t g = 0; g < model->parameter_groups; g++) {
        const parameter_group *group = &model->parameters[g];
        double *entry = damping + group->first_column;
        for (int64_t i = 0; i < group->blocks.count; i++) {
            const uint32_t held = held_on_host(group, i);
            for (int k = 0; k < group->blocks.step_size; k++)
                *entry++ = held >> k & 1;
            if (held != 0 && held != all_coordinates(&group->blocks))
                *result = damping;
        }
    }
    return VESTA_OK;
}

static vesta_status factor(covariance_query *self)
{
    const vesta_problem *problem = &self->model->jacobian->problem;
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    VESTA_TRY(damp_held_coordinates(self, &damping.vector));
    vesta_solver_options settings;
    vesta_solver_options_init(&settings, sizeof settings);
    settings.constant_blocks = problem->constant_blocks;
    settings.damped = 1; /* This keeps AUTO to the methods that have covariances. */
    VESTA_TRY(vesta_solver_analyze(problem->jacobian, &settings, &self->solver));
    const vesta_covariance_options pairs = {sizeof pairs, self->count, self->row_blocks,
                                            self->column_blocks};
    VESTA_TRY(vesta_covariance_analyze(self->solver, &pairs, &self->covariance));
    return vesta_covariance_factor(self->covariance, damping.vector ? &damping : NULL);
}

static void clear_held_coordinates(const covariance_query *self)
{
    double *entry = self->values;
    for (int64_t i = 0; i < self->count; i++) {
        const parameter_group *above = group_of(self, self->rows[i]);
        const parameter_group *beside = group_of(self, self->columns[i]);
        const uint32_t held_rows = held_on_host(above, self->rows[i].index);
        const uint32_t held_columns = held_on_host(beside, self->columns[i].index);
        for (int row = 0; row < above->blocks.step_size; row++)
            for (int column = 0; column < beside->blocks.step_size; column++, entry++)
                if ((held_rows >> row | held_columns >> column) & 1)
                    *entry = 0;
    }
}

/* The covariance's own message counts the blocks of all groups together. */
static vesta_status name_undetermined(covariance_query *self)
{
    uint8_t *undetermined = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, undetermined, self->model->blocks));
    VESTA_TRY(vesta_covariance_undetermined_blocks(self->covariance, undetermined));
    for (int64_t i = 0; i < self->count; i++) {
        const vesta_block_id id =
            undetermined[self->row_blocks[i]] ? self->rows[i] : self->columns[i];
        if (undetermined[self->row_blocks[i]] || undetermined[self->column_blocks[i]])
            return VESTA_FAIL(VESTA_RANK_DEFICIENT,
                              "%s: block %d is undetermined, so its covariances are NaN",
                              group_of(self, id)->label, id.index);
    }
    return VESTA_RANK_DEFICIENT;
}

static vesta_status compute(covariance_query *self, double *values, vesta_memory memory)
{
    backend *device = self->model->context->device;
    VESTA_TRY(list_pairs(self));
    VESTA_TRY(model_check_finite(self->model));
    VESTA_TRY(model_linearize(self->model));
    VESTA_TRY(factor(self));
    const vesta_status status =
        vesta_covariance_compute(self->covariance, self->values, VESTA_MEMORY_HOST);
    if (status != VESTA_OK && status != VESTA_RANK_DEFICIENT)
        return status;
    clear_held_coordinates(self);
    if (memory == VESTA_MEMORY_HOST)
        memcpy(values, self->values, (size_t)bytes_of_doubles(self->value_count));
    else
        VESTA_TRY(backend_copy(device, values, self->values, bytes_of_doubles(self->value_count)));
    VESTA_TRY(device->runtime->synchronize(device));
    return status == VESTA_OK ? status : name_undetermined(self);
}

static vesta_status answer(covariance_query self, double *values, vesta_memory memory)
{
    const vesta_status status = compute(&self, values, memory);
    vesta_covariance_destroy(self.covariance);
    vesta_solver_destroy(self.solver);
    arena_release(&self.host);
    return status;
}

vesta_status vesta_model_get_covariance(vesta_model *model, int64_t count,
                                        const vesta_block_id *rows, const vesta_block_id *columns,
                                        double *values, vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_memory(memory));
    VESTA_REQUIRE(count >= 0, "the count of pairs is negative");
    if (count == 0)
        return VESTA_OK;
    VESTA_REQUIRE_POINTER(rows);
    VESTA_REQUIRE_POINTER(values);
    const covariance_query query = {
        .model = model, .count = count, .rows = rows, .columns = columns ? columns : rows};
    RETURN_IN_CONTEXT(model->context, answer(query, values, memory));
}
