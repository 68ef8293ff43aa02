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

typedef struct survey_totals {
    double undetermined, condition;
} survey_totals;

/* An upper triangle is copied transposed, since the survey reads the lower one. */
static vesta_status list_diagonal_cells(surveyor *self, arena *host, arena *structure)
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
            (block_copy){from, self->survey.square_offsets[block], size, size, size};
    }
    return CONTEXT_MIRROR(self->matrix->context, structure, self->copies, self->copy_count);
}

static vesta_status place_squares(surveyor *self, arena *host)
{
    VESTA_TRY(ARENA_ARRAY(host, self->survey.square_offsets, self->survey.blocks));
    for (int64_t block = 0; block < self->survey.blocks; block++) {
        const int64_t size = matrix_block_size(self->matrix, block);
        if (size > MAX_GRAM_WIDTH)
            return VESTA_FAIL(VESTA_TOO_LARGE,
                              "a covariance takes blocks of at most %d columns, and block %" PRId64
                              " has %" PRId64,
                              MAX_GRAM_WIDTH, block, size);
        self->survey.square_offsets[block] = self->square_entries;
        self->square_entries += size * size;
    }
    return VESTA_OK;
}

static vesta_status count_heights(surveyor *self, arena *host, arena *structure)
{
    const vesta_matrix *matrix = self->matrix;
    int32_t *heights = NULL;
    VESTA_TRY(ARENA_ARRAY(host, heights, self->survey.blocks));
    self->tallest_block = matrix_column_heights(matrix, heights);
    if (matrix->symmetry != VESTA_GENERAL)
        return VESTA_OK;
    self->survey.heights = heights;
    return CONTEXT_MIRROR(matrix->context, structure, self->survey.heights, self->survey.blocks);
}

vesta_status surveyor_init(surveyor *self, const linear_method *method, arena *host,
                           arena *structure)
{
    vesta_matrix *matrix = method->matrix;
    backend *device = method->device;
    block_survey *survey = &self->survey;
    *self = (surveyor){.matrix = matrix};
    survey->blocks = matrix_column_blocks(matrix);
    survey->free_columns = method->from_solving;
    VESTA_TRY(ARENA_ARRAY(host, self->undetermined, survey->blocks));
    VESTA_TRY(count_heights(self, host, structure));
    if (survey->blocks == matrix->columns) {
        self->square_entries = matrix->columns;
        return VESTA_OK;
    }
    survey->starts = matrix->blocks.pattern.column_starts;
    VESTA_TRY(place_squares(self, host));
    VESTA_TRY(
        matrix->symmetry == VESTA_GENERAL
            ? device->matrices->plan_gram(device, &matrix->blocks, host, structure, &self->gram)
            : list_diagonal_cells(self, host, structure));
    return CONTEXT_MIRROR(matrix->context, structure, survey->square_offsets, survey->blocks);
}

vesta_status surveyor_reserve(surveyor *self, arena *device)
{
    block_survey *survey = &self->survey;
    VESTA_TRY(ARENA_ARRAY(device, survey->squares, self->square_entries));
    VESTA_TRY(ARENA_ARRAY(device, survey->diagonal, self->matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, survey->probe, self->matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, survey->tied_shift, self->matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, survey->conditions, survey->blocks));
    VESTA_TRY(ARENA_ARRAY(device, self->totals, 1));
    return ARENA_ARRAY(device, survey->undetermined, survey->blocks);
}

static vesta_status write_squares(const surveyor *self)
{
    const vesta_matrix *matrix = self->matrix;
    backend *device = matrix->context->device;
    double *squares = self->survey.squares;
    if (!self->survey.starts)
        return matrix_diagonal(matrix, squares);
    if (self->gram)
        return device->matrices->block_gram(device, &matrix->blocks, self->gram, squares);
    VESTA_TRY(device->runtime->zero(device, squares, bytes_of_doubles(self->square_entries)));
    return device->covariance->copy_blocks(device, self->copy_count, self->copies, matrix->values,
                                           squares);
}

static vesta_status survey_and_total(const surveyor *self, const double *shift,
                                     survey_totals *totals)
{
    backend *device = self->matrix->context->device;
    block_survey survey = self->survey;
    survey.shift = shift;
    VESTA_TRY(write_squares(self));
    VESTA_TRY(device->covariance->survey_blocks(device, &survey));
    VESTA_TRY(device->vectors->reduce(device, REDUCE_SUM, survey.blocks, survey.undetermined, NULL,
                                      1, &self->totals->undetermined));
    VESTA_TRY(device->vectors->reduce(device, REDUCE_ABSOLUTE_MAX, survey.blocks, survey.conditions,
                                      NULL, 1, &self->totals->condition));
    return device->runtime->fetch(device, totals, self->totals, sizeof *totals);
}

vesta_status surveyor_run(surveyor *self, const double *shift)
{
    backend *device = self->matrix->context->device;
    block_survey *survey = &self->survey;
    survey_totals totals;
    survey->shift = shift;
    VESTA_TRY(survey_and_total(self, shift, &totals));
    if (totals.undetermined != 0 && self->undetermined)
        VESTA_TRY(device->runtime->fetch(device, self->undetermined, survey->undetermined,
                                         bytes_of_doubles(survey->blocks)));
    self->in_doubt = isnan(totals.undetermined);
    self->undetermined_count = self->in_doubt ? 0 : (int64_t)totals.undetermined;
    self->block_condition = totals.condition;
    return VESTA_OK;
}

static vesta_status tie_dependent(surveyor *self, const scaled_rows *rows, const uint8_t *dependent,
                                  arena *scratch)
{
    const vesta_matrix *matrix = self->matrix;
    const block_survey *survey = &self->survey;
    double *tied_shift = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, tied_shift, matrix->columns));
    self->in_doubt = false;
    self->undetermined_count = 0;
    for (int64_t block = 0; block < survey->blocks; block++) {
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
    /* Surveying again finds how weak the rest of each block is, and then its guesses are undone. */
    const int64_t bytes = bytes_of_doubles(matrix->columns);
    survey_totals totals;
    VESTA_TRY(
        context_write(matrix->context, survey->tied_shift, tied_shift, VESTA_MEMORY_HOST, bytes));
    VESTA_TRY(survey_and_total(self, survey->tied_shift, &totals));
    self->block_condition = totals.condition;
    VESTA_TRY(
        context_write(matrix->context, survey->tied_shift, tied_shift, VESTA_MEMORY_HOST, bytes));
    return context_write(matrix->context, survey->undetermined, self->undetermined,
                         VESTA_MEMORY_HOST, bytes_of_doubles(survey->blocks));
}

vesta_status surveyor_overrule(surveyor *self, const scaled_rows *rows, arena *host,
                               uint8_t **dependent)
{
    VESTA_TRY(ARENA_ARRAY(host, *dependent, self->matrix->columns));
    VESTA_TRY(find_unseen_directions(rows, *dependent));
    return tie_dependent(self, rows, *dependent, host);
}

vesta_status surveyor_settle_doubts(surveyor *self, const linear_method *method)
{
    if (!self->in_doubt)
        return VESTA_OK;
    arena scratch = {0};
    scaled_rows rows;
    uint8_t *dependent = NULL;
    vesta_status status = scaled_rows_read(&rows, method, self->undetermined, &scratch);
    if (status == VESTA_OK)
        status = surveyor_overrule(self, &rows, &scratch, &dependent);
    arena_release(&scratch);
    return status;
}
