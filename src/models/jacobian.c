#include "models/jacobian.h"

#include "base/threads.h"
#include "matrix/matrix.h"
#include "matrix/pattern.h"
#include "models/evaluate.h"
#include "models/steps.h"

#include <stdlib.h>

static int cells_in_a_row(const vesta_model *self, const residual_group *group)
{
    int cells = 0;
    for (int a = 0; a < group->kind.argument_count; a++)
        cells += !argument_group(self, group, a)->is_constant;
    return cells;
}

/* Appends the group's rows to a pattern, whose `cells` and `value_count` are those so far. */
static vesta_status lay_out_group(const vesta_model *self, const residual_group *group,
                                  block_pattern *layout, arena *scratch)
{
    const int64_t count = group->count, first_cell = layout->cells;
    const int width = cells_in_a_row(self, group);
    const int32_t *indices[VESTA_MAX_ARGUMENTS];
    int64_t first_blocks[VESTA_MAX_ARGUMENTS], first_values[VESTA_MAX_ARGUMENTS];
    int64_t cell_values[VESTA_MAX_ARGUMENTS];
    for (int a = 0, k = 0; a < group->kind.argument_count; a++) {
        const parameter_group *source = argument_group(self, group, a);
        if (source->is_constant)
            continue;
        indices[k] = group->indices[a];
        VESTA_TRY(CONTEXT_MIRROR(self->context, scratch, indices[k], count));
        first_blocks[k] = source->first_block;
        first_values[k] = layout->value_count;
        cell_values[k] = (int64_t)group->kind.rows * source->blocks.step_size;
        layout->value_count += count * cell_values[k++];
    }
#pragma omp parallel for num_threads(                                                              \
    threads_for_cells(count *width, context_threads(self->context)))
    for (int64_t i = 0; i < count; i++) {
        const int64_t cell = first_cell + i * width;
        layout->row_starts[group->first_residual + i] =
            (int32_t)(group->first_row + i * group->kind.rows);
        layout->row_cells[group->first_residual + i] = (int32_t)cell;
        for (int k = 0; k < width; k++) {
            layout->cell_columns[cell + k] = (int32_t)(first_blocks[k] + indices[k][i]);
            layout->cell_offsets[cell + k] = first_values[k] + i * cell_values[k];
        }
    }
    layout->cells += (int32_t)(count * width);
    return VESTA_OK;
}

/* The size that all blocks so far share, or 0. It is -1 before the first. */
static int32_t common_size(int32_t so_far, int64_t count, int32_t size)
{
    if (count == 0)
        return so_far;
    return so_far < 0 || so_far == size ? size : 0;
}

static void lay_out_columns(const vesta_model *self, block_pattern *pattern)
{
    for (int32_t g = 0; g < self->parameter_groups; g++) {
        const parameter_group *group = &self->parameters[g];
        const int32_t size = group->blocks.step_size;
        for (int64_t i = 0; i < group->blocks.count; i++)
            pattern->column_starts[group->first_block + i] =
                (int32_t)(group->first_column + i * size);
        pattern->column_size = common_size(pattern->column_size, group->blocks.count, size);
    }
    pattern->column_starts[self->blocks] = pattern->columns;
}

/* The indices were checked as they came, so the pattern is valid. */
static vesta_status lay_out(const vesta_model *self, arena *host, arena *scratch,
                            block_pattern *pattern)
{
    int64_t cells = 0;
    for (int32_t g = 0; g < self->residual_groups; g++)
        cells += self->residuals[g].count * cells_in_a_row(self, &self->residuals[g]);
    VESTA_TRY(check_count(cells, "cells"));
    *pattern = (block_pattern){.row_blocks = (int32_t)self->residual_count,
                               .column_blocks = (int32_t)self->blocks,
                               .rows = (int32_t)self->rows,
                               .columns = (int32_t)self->columns,
                               .row_size = -1,
                               .column_size = -1};
    VESTA_TRY(ARENA_ARRAY(host, pattern->row_starts, self->residual_count + 1));
    VESTA_TRY(ARENA_ARRAY(host, pattern->row_cells, self->residual_count + 1));
    VESTA_TRY(ARENA_ARRAY(host, pattern->column_starts, self->blocks + 1));
    VESTA_TRY(ARENA_ARRAY(host, pattern->cell_columns, cells));
    VESTA_TRY(ARENA_ARRAY(host, pattern->cell_offsets, cells));
    lay_out_columns(self, pattern);
    for (int32_t g = 0; g < self->residual_groups; g++) {
        const residual_group *group = &self->residuals[g];
        VESTA_TRY(lay_out_group(self, group, pattern, scratch));
        pattern->row_size = common_size(pattern->row_size, group->count, group->kind.rows);
    }
    pattern->row_starts[self->residual_count] = pattern->rows;
    pattern->row_cells[self->residual_count] = pattern->cells;
    pattern->row_size = (int32_t)larger(pattern->row_size, 0);
    pattern->column_size = (int32_t)larger(pattern->column_size, 0);
    return VESTA_OK;
}

static vesta_status create_matrix(const vesta_model *self, vesta_matrix **matrix)
{
    arena host = {0}, scratch = {0};
    block_pattern pattern;
    const vesta_status status = lay_out(self, &host, &scratch, &pattern);
    arena_release(&scratch);
    if (status == VESTA_OK)
        return matrix_create_from_pattern(self->context, &pattern, &host, matrix);
    arena_release(&host);
    return status;
}

/* Leaves NULL if no block is wholly constant. */
static vesta_status list_constant_blocks(const vesta_model *self, arena *host,
                                         const uint8_t **result)
{
    bool may_have_some = false, has_some = false;
    for (int32_t g = 0; g < self->parameter_groups; g++)
        may_have_some |= self->parameters[g].is_constant || self->parameters[g].host_held;
    if (!may_have_some)
        return VESTA_OK;
    uint8_t *constant = NULL;
    VESTA_TRY(ARENA_ARRAY(host, constant, self->blocks));
    for (int32_t g = 0; g < self->parameter_groups; g++) {
        const parameter_group *group = &self->parameters[g];
        for (int64_t i = 0; i < group->blocks.count; i++) {
            const bool is_held = held_on_host(group, i) == all_coordinates(&group->blocks);
            constant[group->first_block + i] = is_held;
            has_some |= is_held;
        }
    }
    *result = has_some ? constant : NULL;
    return VESTA_OK;
}

static vesta_status evaluate(void *user, const vesta_evaluation *evaluation)
{
    return model_evaluate(user, evaluation);
}

static vesta_status plus(void *user, const double *parameters, const double *step, double *result,
                         void *stream)
{
    (void)stream;
    return model_move(user, parameters, step, result);
}

static vesta_status create_jacobian(vesta_model *self)
{
    VESTA_TRY(OBJECT_NEW(self->jacobian));
    vesta_problem *problem = &self->jacobian->problem;
    self->jacobian->memory = device_arena(self->context->device);
    *problem = (vesta_problem){.struct_size = sizeof *problem,
                               .parameter_count = self->value_count,
                               .evaluate = evaluate,
                               .plus = plus,
                               .user = self,
                               .memory = VESTA_MEMORY_DEVICE};
    vesta_status status = create_matrix(self, &problem->jacobian);
    if (status == VESTA_OK)
        status = list_constant_blocks(self, &self->jacobian->host, &problem->constant_blocks);
    if (status != VESTA_OK)
        model_release_jacobian(self);
    return status;
}

vesta_status model_prepare_jacobian(vesta_model *self)
{
    if (!self->jacobian)
        VESTA_TRY(create_jacobian(self));
    self->jacobian->problem.cost_terms = model_has_loss(self) ? self->residual_count : 0;
    return VESTA_OK;
}

void model_release_jacobian(vesta_model *self)
{
    if (!self->jacobian)
        return;
    vesta_matrix_destroy(self->jacobian->problem.jacobian);
    arena_release(&self->jacobian->memory);
    arena_release(&self->jacobian->host);
    free(self->jacobian);
    self->jacobian = NULL;
}

void model_forget_structure(vesta_model *self)
{
    if (self->analysis)
        self->release_analysis(self);
    model_release_jacobian(self);
}

vesta_status model_linearize(vesta_model *self)
{
    VESTA_TRY(model_prepare_jacobian(self));
    vesta_evaluation *at = &self->jacobian->last;
    vesta_matrix *matrix = self->jacobian->problem.jacobian;
    if (!at->residuals)
        VESTA_TRY(ARENA_ARRAY(&self->jacobian->memory, at->residuals, self->rows));
    if (!at->costs && model_has_loss(self))
        VESTA_TRY(ARENA_ARRAY(&self->jacobian->memory, at->costs, self->residual_count));
    VESTA_TRY(matrix_reserve_values(matrix));
    matrix->revision++;
    at->parameters = self->values;
    at->jacobian = matrix->values;
    return model_evaluate(self, at);
}

static vesta_status lend(vesta_model *self, vesta_matrix **jacobian, const double **residuals)
{
    VESTA_TRY(model_linearize(self));
    *jacobian = self->jacobian->problem.jacobian;
    if (residuals)
        *residuals = self->jacobian->last.residuals;
    return self->context->device->runtime->synchronize(self->context->device);
}

vesta_status vesta_model_linearize(vesta_model *model, vesta_matrix **jacobian,
                                   const double **residuals)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE_POINTER(jacobian);
    RETURN_IN_CONTEXT(model->context, lend(model, jacobian, residuals));
}
