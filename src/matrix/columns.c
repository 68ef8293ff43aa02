/* Some of a matrix's column blocks as a pattern of their own. */
#include "base/sizes.h"
#include "matrix/view.h"

column_range matrix_column_range(const vesta_matrix *self, int64_t first_block, int64_t blocks)
{
    const int64_t end = first_block + blocks;
    int64_t widest = 0;
    for (int64_t block = first_block; block < end; block++)
        widest = larger(widest, matrix_block_size(self, block));
    const int64_t first_column = matrix_block_start(self, first_block);
    const int64_t columns = matrix_block_start(self, end) - first_column;
    return (column_range){.first_block = (int32_t)first_block,
                          .blocks = (int32_t)blocks,
                          .first_column = (int32_t)first_column,
                          .columns = (int32_t)columns,
                          .common_size = columns == blocks * widest ? (int32_t)widest : 0,
                          .widest = (int32_t)widest};
}

vesta_status matrix_select_columns(const vesta_matrix *self, column_range range, arena *device,
                                   block_pattern *part)
{
    backend *owner = self->context->device;
    *part = self->blocks.pattern;
    part->column_blocks = range.blocks;
    part->columns = range.columns;
    part->column_size = range.common_size;
    VESTA_TRY(ARENA_ARRAY(device, part->column_starts, range.blocks + 1));
    VESTA_TRY(ARENA_ARRAY(device, part->row_cells, part->row_blocks + 1));
    return owner->views->select_columns(owner, &self->blocks.pattern, range, device, part);
}

static vesta_status split_selection(const vesta_matrix *self, column_range range, arena *scratch,
                                    arena *device, line_pattern *lines)
{
    backend *owner = self->context->device;
    block_pattern cells;
    VESTA_TRY(matrix_select_columns(self, range, scratch, &cells));
    block_pattern *pattern = &lines->pattern;
    *pattern = cells;
    pattern->row_blocks = cells.rows;
    pattern->row_size = 1;
    VESTA_TRY(ARENA_ARRAY(device, pattern->row_starts, cells.rows + 1));
    VESTA_TRY(ARENA_ARRAY(device, pattern->row_cells, cells.rows + 1));
    VESTA_TRY(ARENA_ARRAY(device, pattern->column_starts, range.blocks + 1));
    VESTA_TRY(backend_copy(owner, pattern->column_starts, cells.column_starts,
                           (range.blocks + 1) * (int64_t)sizeof *cells.column_starts));
    return owner->views->split_into_lines(owner, &cells, device, lines);
}

vesta_status matrix_select_lines(const vesta_matrix *self, column_range range, arena *device,
                                 line_pattern *lines)
{
    arena scratch = device_arena(self->context->device);
    const vesta_status status = split_selection(self, range, &scratch, device, lines);
    arena_release(&scratch);
    return status;
}
