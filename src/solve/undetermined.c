#include "solve/undetermined.h"

#include "base/sizes.h"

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

vesta_status surveyor_init(surveyor *self, const vesta_solver *solver, arena *host,
                           arena *structure)
{
    vesta_matrix *matrix = solver->matrix;
    backend *device = solver->device;
    block_survey *survey = &self->survey;
    *self = (surveyor){.matrix = matrix};
    survey->blocks = matrix_column_blocks(matrix);
    survey->free_columns = solver->from_solving;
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

vesta_status surveyor_run(surveyor *self, const double *shift)
{
    backend *device = self->matrix->context->device;
    self->survey.shift = shift;
    VESTA_TRY(write_squares(self));
    return device->covariance->survey_blocks(device, &self->survey);
}
