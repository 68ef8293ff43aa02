/*
 * Finding the blocks whose own columns are dependent, like a point that one camera sees. The device
 * factors each diagonal block of H by pivoted Cholesky. That squares the block's condition, so a
 * small pivot may be weak and not zero; the host settles those doubts in unseen.c. Each dependent
 * column is then tied down by a damping, which leaves the other blocks their covariance.
 */
#include "covariance/undetermined.h"

#include "base/sizes.h"
#include "covariance/unseen.h"
#include "formulas/block_rank.h"

typedef struct rank_totals {
    double undetermined, condition;
} rank_totals;

/* An upper triangle is copied transposed, since only the lower one is read. */
static vesta_status list_diagonal_cells(block_ranks *self, arena *host, arena *structure)
{
    const block_pattern *pattern = &self->matrix->pattern;
    const bool lower = pattern->symmetry == VESTA_SYMMETRIC_LOWER;
    VESTA_TRY(ARENA_ARRAY(host, self->copies, pattern->row_blocks));
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        const int32_t size = block_size(pattern->row_starts, block);
        int32_t cell = pattern->row_cells[block];
        while (cell < pattern->row_cells[block + 1] && pattern->cell_columns[cell] != block)
            cell++;
        if (cell == pattern->row_cells[block + 1])
            continue;
        const cell_target from = {pattern->cell_offsets[cell], lower ? size : 1, lower ? 1 : size};
        self->copies[self->copy_count++] =
            (block_copy){from, self->blocks.square_offsets[block], size, size, size};
    }
    return CONTEXT_MIRROR(self->matrix->context, structure, self->copies, self->copy_count);
}

static vesta_status place_squares(block_ranks *self, arena *host)
{
    VESTA_TRY(ARENA_ARRAY(host, self->blocks.square_offsets, self->blocks.count));
    for (int64_t block = 0; block < self->blocks.count; block++) {
        const int64_t size = matrix_block_size(self->matrix, block);
        if (size > MAX_GRAM_WIDTH)
            return VESTA_FAIL(VESTA_TOO_LARGE,
                              "a covariance takes blocks of at most %d columns, and block %" PRId64
                              " has %" PRId64,
                              MAX_GRAM_WIDTH, block, size);
        self->blocks.square_offsets[block] = self->square_entries;
        self->square_entries += size * size;
    }
    return VESTA_OK;
}

static vesta_status count_heights(block_ranks *self, arena *host, arena *structure)
{
    const vesta_matrix *matrix = self->matrix;
    int32_t *heights = NULL;
    VESTA_TRY(ARENA_ARRAY(host, heights, self->blocks.count));
    self->tallest_block = matrix_column_heights(matrix, heights);
    if (matrix->symmetry != VESTA_GENERAL)
        return VESTA_OK;
    self->blocks.heights = heights;
    return CONTEXT_MIRROR(matrix->context, structure, self->blocks.heights, self->blocks.count);
}

vesta_status block_ranks_init(block_ranks *self, const linear_method *method, arena *host,
                              arena *structure)
{
    vesta_matrix *matrix = method->matrix;
    backend *device = method->device;
    diagonal_blocks *blocks = &self->blocks;
    *self = (block_ranks){.matrix = matrix};
    blocks->count = matrix_column_blocks(matrix);
    blocks->free_columns = method->from_solving;
    VESTA_TRY(ARENA_ARRAY(host, self->undetermined, blocks->count));
    VESTA_TRY(count_heights(self, host, structure));
    if (blocks->count == matrix->columns) {
        self->square_entries = matrix->columns;
        return VESTA_OK;
    }
    blocks->starts = matrix->blocks.pattern.column_starts;
    VESTA_TRY(place_squares(self, host));
    VESTA_TRY(
        matrix->symmetry == VESTA_GENERAL
            ? device->matrices->plan_gram(device, &matrix->blocks, host, structure, &self->gram)
            : list_diagonal_cells(self, host, structure));
    return CONTEXT_MIRROR(matrix->context, structure, blocks->square_offsets, blocks->count);
}

vesta_status block_ranks_reserve(block_ranks *self, arena *device)
{
    diagonal_blocks *blocks = &self->blocks;
    VESTA_TRY(ARENA_ARRAY(device, blocks->squares, self->square_entries));
    VESTA_TRY(ARENA_ARRAY(device, blocks->diagonal, self->matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, blocks->probe, self->matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, blocks->tied_shift, self->matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, blocks->conditions, blocks->count));
    VESTA_TRY(ARENA_ARRAY(device, self->totals, 1));
    return ARENA_ARRAY(device, blocks->undetermined, blocks->count);
}

static vesta_status write_squares(const block_ranks *self)
{
    const vesta_matrix *matrix = self->matrix;
    backend *device = matrix->context->device;
    double *squares = self->blocks.squares;
    if (!self->blocks.starts)
        return matrix_diagonal(matrix, squares);
    if (self->gram)
        return device->matrices->block_gram(device, &matrix->blocks, self->gram, squares);
    VESTA_TRY(device->runtime->zero(device, squares, bytes_of_doubles(self->square_entries)));
    return device->covariance->copy_blocks(device, self->copy_count, self->copies, matrix->values,
                                           squares);
}

static vesta_status factor_and_total(const block_ranks *self, const double *shift,
                                     rank_totals *totals)
{
    backend *device = self->matrix->context->device;
    diagonal_blocks blocks = self->blocks;
    blocks.shift = shift;
    VESTA_TRY(write_squares(self));
    VESTA_TRY(device->covariance->factor_diagonal_blocks(device, &blocks));
    VESTA_TRY(device->vectors->reduce(device, REDUCE_SUM, blocks.count, blocks.undetermined, NULL,
                                      1, &self->totals->undetermined));
    VESTA_TRY(device->vectors->reduce(device, REDUCE_ABSOLUTE_MAX, blocks.count, blocks.conditions,
                                      NULL, 1, &self->totals->condition));
    return device->runtime->fetch(device, totals, self->totals, sizeof *totals);
}

vesta_status block_ranks_find(block_ranks *self, const double *shift)
{
    backend *device = self->matrix->context->device;
    diagonal_blocks *blocks = &self->blocks;
    rank_totals totals;
    blocks->shift = shift;
    VESTA_TRY(factor_and_total(self, shift, &totals));
    if (totals.undetermined != 0 && self->undetermined)
        VESTA_TRY(device->runtime->fetch(device, self->undetermined, blocks->undetermined,
                                         bytes_of_doubles(blocks->count)));
    self->in_doubt = isnan(totals.undetermined);
    self->undetermined_count = self->in_doubt ? 0 : (int64_t)totals.undetermined;
    self->block_condition = totals.condition;
    return VESTA_OK;
}

static vesta_status tie_dependent(block_ranks *self, const scaled_rows *rows,
                                  const uint8_t *dependent, arena *scratch)
{
    const vesta_matrix *matrix = self->matrix;
    const diagonal_blocks *blocks = &self->blocks;
    double *tied_shift = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, tied_shift, matrix->columns));
    self->in_doubt = false;
    self->undetermined_count = 0;
    for (int64_t block = 0; block < blocks->count; block++) {
        bool any = false;
        for (int64_t j = matrix_block_start(matrix, block);
             j < matrix_block_start(matrix, block + 1); j++) {
            const double scale = rows->scales[j];
            tied_shift[j] = (rows->given_shift ? rows->given_shift[j] : 0) +
                            (dependent[j] ? tie_for(rows->diagonal[j]) / scale / scale : 0);
            any |= dependent[j];
        }
        self->undetermined[block] = any;
        self->undetermined_count += any;
    }
    /* Factoring again finds how weak the rest of each block is, and then its guesses are undone. */
    const int64_t bytes = bytes_of_doubles(matrix->columns);
    rank_totals totals;
    VESTA_TRY(
        context_write(matrix->context, blocks->tied_shift, tied_shift, VESTA_MEMORY_HOST, bytes));
    VESTA_TRY(factor_and_total(self, blocks->tied_shift, &totals));
    self->block_condition = totals.condition;
    VESTA_TRY(
        context_write(matrix->context, blocks->tied_shift, tied_shift, VESTA_MEMORY_HOST, bytes));
    return context_write(matrix->context, blocks->undetermined, self->undetermined,
                         VESTA_MEMORY_HOST, bytes_of_doubles(blocks->count));
}

vesta_status block_ranks_overrule(block_ranks *self, const scaled_rows *rows, arena *host,
                                  uint8_t **dependent)
{
    VESTA_TRY(ARENA_ARRAY(host, *dependent, self->matrix->columns));
    VESTA_TRY(find_unseen_directions(rows, *dependent));
    return tie_dependent(self, rows, *dependent, host);
}

vesta_status block_ranks_settle_doubts(block_ranks *self, const linear_method *method)
{
    if (!self->in_doubt)
        return VESTA_OK;
    arena scratch = {0};
    scaled_rows rows;
    uint8_t *dependent = NULL;
    vesta_status status = scaled_rows_read(&rows, method, self->undetermined, &scratch);
    if (status == VESTA_OK)
        status = block_ranks_overrule(self, &rows, &scratch, &dependent);
    arena_release(&scratch);
    return status;
}
