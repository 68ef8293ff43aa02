/* What a back end provides for covariances, and the work on single blocks that all of them share.
 */
#ifndef VESTA_BACKEND_COVARIANCE_H
#define VESTA_BACKEND_COVARIANCE_H

#include "backend/point_pairs.h"

typedef struct block_copy {
    cell_target from;
    int64_t to, to_row_stride;
    int32_t rows, columns;
} block_copy;

/* Copies every `lanes`th entry. */
SHARED_FORMULA void copy_entries(const block_copy *copy, int lane, int lanes, const double *from,
                                 double *to)
{
    for (int64_t i = 0, j = lane;; j += lanes) {
        for (; j >= copy->columns; j -= copy->columns)
            i++;
        if (i >= copy->rows)
            return;
        to[copy->to + i * copy->to_row_stride + j] =
            from[copy->from.offset + i * copy->from.row_stride + j * copy->from.column_stride];
    }
}

enum {
    /* One thread examines a block, in time that grows with the cube of its size. */
    LARGEST_EXAMINED_BLOCK = 16
};

/* Rounding leaves about 1e-15 of a dependent column's squared norm. */
#define DEPENDENT_PIVOT 1e-12

/*
 * A look at each diagonal block of H, which is J'J or A plus the shift. It finds the undetermined
 * ones, and draws a probe p whose covariance is the block diagonal B of H. Then p' inverse(H) p
 * estimates the trace of inverse(H) B: huge if blocks can move together, whatever each is by
 * itself.
 */
typedef struct block_survey {
    int64_t blocks;
    const int32_t *starts;       /* [blocks + 1] NULL if every block is one column. */
    const int32_t *free_columns; /* [columns] negative for a constant one; NULL without any */
    const double *shift;         /* NULL for none */
    int64_t *square_offsets;     /* [blocks] NULL where `starts` is */
    double *squares;      /* The lower triangles of the unshifted diagonal blocks; overwritten. */
    double *diagonal;     /* [columns] Becomes that of H. */
    double *probe;        /* [columns] */
    double *undetermined; /* [blocks] Becomes 1 or 0. */
    double *tied_shift;   /* [columns] Becomes a shift that leaves no block undetermined. */
} block_survey;

SHARED_FORMULA int64_t surveyed_start(const block_survey *survey, int64_t block)
{
    return survey->starts ? survey->starts[block] : block;
}

SHARED_FORMULA int64_t surveyed_size(const block_survey *survey, int64_t block)
{
    return surveyed_start(survey, block + 1) - surveyed_start(survey, block);
}

SHARED_FORMULA bool is_constant_block(const block_survey *survey, int64_t block)
{
    return survey->free_columns && survey->free_columns[surveyed_start(survey, block)] < 0;
}

SHARED_FORMULA double *lower_entry(double *square, int size, int i, int j)
{
    return &square[i > j ? i * size + j : j * size + i];
}

/* As if at random, with variance 1. Mere signs would often cancel between two equal columns. */
SHARED_FORMULA double probe_weight(int64_t column)
{
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    const uint64_t mixed = ((uint64_t)column + 1) * golden;
    return ((double)((mixed ^ mixed >> 32) * golden) * 0x1p-63 - 1) * sqrt(3.0);
}

/* Of the columns with a bit in `left`, the one that has kept most of its diagonal; or else -1. */
SHARED_FORMULA int best_pivot(const double *square, int size, const double *diagonal, unsigned left)
{
    int best = -1;
    double share = DEPENDENT_PIVOT;
    for (int j = 0; j < size; j++)
        if (left >> j & 1 && diagonal[j] > 0 && square[j * size + j] > share * diagonal[j]) {
            best = j;
            share = square[j * size + j] / diagonal[j];
        }
    return best;
}

/*
 * Runs Cholesky on the block at column `first`, and adds the factor's columns to the probe. It
 * pivots, since a small pivot would magnify the rounding in later ones. Returns a bit for each
 * column that is left over. A block that is indefinite or not finite gives none, and is left to
 * fail.
 */
SHARED_FORMULA unsigned dependent_columns(const block_survey *survey, int64_t first, int size,
                                          double *square)
{
    const double *diagonal = survey->diagonal + first;
    unsigned left = (1U << size) - 1;
    for (int best = best_pivot(square, size, diagonal, left); best >= 0;
         best = best_pivot(square, size, diagonal, left)) {
        const double pivot = square[best * size + best];
        const double weight = probe_weight(first + best) * sqrt(pivot);
        survey->probe[first + best] += weight;
        left -= 1U << best;
        for (int i = 0; i < size; i++) {
            if (!(left >> i & 1))
                continue;
            const double multiple = *lower_entry(square, size, i, best) / pivot;
            survey->probe[first + i] += multiple * weight;
            for (int j = 0; j <= i; j++)
                if (left >> j & 1)
                    square[i * size + j] -= multiple * *lower_entry(square, size, j, best);
        }
    }
    for (int j = 0; j < size; j++)
        if (left >> j & 1 && !(fabs(square[j * size + j]) - DEPENDENT_PIVOT * diagonal[j] <= 0))
            return 0;
    return left;
}

/*
 * A direction that a block's own square does not see is one that no row sees. Damping one column
 * for each such direction therefore only picks a place along it, and tells other blocks nothing.
 * One that is seen, but under DEPENDENT_PIVOT, is held fixed too, which does inform other blocks.
 */
SHARED_FORMULA void survey_block(const block_survey *survey, int64_t block)
{
    const int64_t first = surveyed_start(survey, block);
    const int64_t size = surveyed_size(survey, block);
    const bool examined = size <= LARGEST_EXAMINED_BLOCK && !is_constant_block(survey, block);
    double *square = survey->squares + (survey->starts ? survey->square_offsets[block] : block);
    for (int64_t j = 0, column = first; j < size; j++, column++) {
        survey->tied_shift[column] = survey->shift ? survey->shift[column] : 0;
        const double diagonal = square[j * size + j] += survey->tied_shift[column];
        survey->diagonal[column] = diagonal;
        survey->probe[column] = examined ? 0 : probe_weight(column) * sqrt(fabs(diagonal));
    }
    const unsigned dependent = examined ? dependent_columns(survey, first, (int)size, square) : 0;
    survey->undetermined[block] = dependent != 0;
    for (int64_t j = 0, column = first; dependent >> j; j++, column++)
        if (dependent >> j & 1)
            survey->tied_shift[column] +=
                survey->diagonal[column] > 0 ? survey->diagonal[column] : 1;
}

typedef struct block_pair {
    int64_t offset; /* of its row-major block among the values */
    int32_t row_block, column_block;
} block_pair;

/* Makes a pair zero, NaN or exactly symmetric where it should be. Returns 0, or NaN on overflow. */
SHARED_FORMULA double finish_pair(const block_survey *survey, block_pair pair, double *values)
{
    const int64_t rows = surveyed_size(survey, pair.row_block);
    const int64_t area = rows * surveyed_size(survey, pair.column_block);
    double *block = values + pair.offset;
    const bool constant =
        is_constant_block(survey, pair.row_block) || is_constant_block(survey, pair.column_block);
    if (constant ||
        survey->undetermined[pair.row_block] + survey->undetermined[pair.column_block] > 0) {
        for (int64_t k = 0; k < area; k++)
            block[k] = constant ? 0 : (double)NAN;
        return 0;
    }
    double zero_if_finite = 0;
    for (int64_t k = 0; k < area; k++)
        zero_if_finite += 0 * block[k];
    for (int64_t i = 0; pair.row_block == pair.column_block && i < rows; i++)
        for (int64_t j = 0; j < i; j++)
            block[i * rows + j] = block[j * rows + i] =
                block[i * rows + j] / 2 + block[j * rows + i] / 2;
    return zero_if_finite;
}

/* Each but the first calls one of the formulas above, or of point_pairs.h, for every item. */
typedef struct covariance_operations {
    const inverse_operations *inverse;
    vesta_status (*copy_blocks)(backend *self, int64_t count, const block_copy *copies,
                                const double *from, double *to);
    vesta_status (*point_pairs)(backend *self, const point_job *job);
    vesta_status (*survey_blocks)(backend *self, const block_survey *survey);
    vesta_status (*finish_pairs)(backend *self, const block_survey *survey, int64_t count,
                                 const block_pair *pairs, double *values, double *overflows);
} covariance_operations;

#endif
