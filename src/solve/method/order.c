/* The solving order, and the way between it and the matrix's. */
#include "base/threads.h"
#include "solve/method/method.h"

static vesta_status map_solving_order(linear_method *self)
{
    vesta_context *context = self->matrix->context;
    const block_pattern *pattern = &self->matrix->pattern;
    const block_partition *partition = &self->partition;
    VESTA_TRY(ARENA_ARRAY(&self->host, self->to_solving, solving_columns(self)));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->from_solving, pattern->columns));
#pragma omp parallel for num_threads(threads_for(pattern->columns, context_threads(context)))
    for (int32_t block = 0; block < pattern->column_blocks; block++) {
        const int32_t position = partition->positions[block];
        const int32_t first = pattern->column_starts[block];
        for (int32_t j = 0; j < block_size(pattern->column_starts, block); j++) {
            self->from_solving[first + j] = position < 0 ? -1 : partition->starts[position] + j;
            if (position >= 0)
                self->to_solving[partition->starts[position] + j] = first + j;
        }
    }
    VESTA_TRY(CONTEXT_MIRROR(context, &self->structure, self->to_solving, solving_columns(self)));
    VESTA_TRY(CONTEXT_MIRROR(context, &self->structure, self->from_solving, pattern->columns));
    self->free_columns = self->from_solving;
    return VESTA_OK;
}

vesta_status method_order_columns(linear_method *self, const vesta_solver_options *options,
                                  elimination wanted)
{
    const vesta_matrix *matrix = self->matrix;
    if (matrix->is_dense) {
        self->partition.kept_columns = (int32_t)matrix->columns;
        if (options->constant_blocks)
            VESTA_TRY(matrix_free_columns(matrix, options->constant_blocks, &self->host,
                                          &self->structure, &self->to_solving));
        self->free_columns = self->from_solving = self->to_solving;
        return VESTA_OK;
    }
    const partition_options choice = {wanted, options->elimination_groups, options->constant_blocks,
                                      context_threads(matrix->context), NULL};
    if (!self->partition.blocks)
        VESTA_TRY(partition_create(&matrix->pattern, &choice, &self->host, &self->partition));
    return self->partition.kept_columns == matrix->columns ? VESTA_OK : map_solving_order(self);
}

int64_t method_column_of(const linear_method *self, int64_t solving_column)
{
    const block_partition *partition = &self->partition;
    if (!partition->starts)
        return solving_column;
    const int32_t position = interval_of(
        partition->starts, partition->eliminated_blocks + partition->kept_blocks, solving_column);
    return matrix_block_start(self->matrix, partition->blocks[position]) + solving_column -
           partition->starts[position];
}
