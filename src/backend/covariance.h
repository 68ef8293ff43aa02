/* What a back end provides for covariances. */
#pragma once

#include "backend/inverse.h"
#include "backend/schur.h"

/*
 * The diagonal blocks of H, which is J'J or A plus the shift. Factoring them finds those that may
 * be undetermined, and draws a probe p whose covariance is the block diagonal B of H. Then p'
 * inverse(H) p estimates the trace of inverse(H) B: huge if blocks can move together, whatever each
 * is by itself.
 */
typedef struct diagonal_blocks {
    int64_t count;
    const int32_t *starts;       /* [count + 1] NULL if every block is one column. */
    const int32_t *free_columns; /* [columns] negative for a constant one; NULL without any */
    const double *shift;         /* NULL for none */
    int32_t *heights; /* [count] The rows of J that have each. NULL for a symmetric matrix. */
    int64_t *square_offsets; /* [count] NULL where `starts` is */
    double *squares;      /* The lower triangles of the unshifted diagonal blocks; overwritten. */
    double *diagonal;     /* [columns] Becomes that of H. */
    double *probe;        /* [columns] */
    double *undetermined; /* [count] Becomes 1 or 0, or NaN where FP64 cannot tell. */
    double *conditions;   /* [count] Becomes the largest diagonal entry over its pivot, if known. */
    double *tied_shift;   /* [columns] Becomes a shift that leaves no block undetermined. */
    /* Laid out as `squares`. Row-major, with columns that make those of a block orthogonal. */
    double *bases;
    bool writes_bases;
} diagonal_blocks;

typedef struct block_pair {
    int64_t offset; /* of its row-major block among the values */
    int32_t row_block, column_block;
} block_pair;

typedef struct basis_change {
    diagonal_blocks blocks; /* One that has written its `bases`. */
    block_matrix matrix;
    double *values; /* Become those of J T. */
} basis_change;

typedef struct point_pair {
    int64_t offset; /* of its row-major block among the values */
    int32_t point;
    int32_t other;   /* The position of a point, or of a kept block after them. */
    bool transposed; /* Whether the point is the block's columns. */
} point_pair;

typedef struct point_job {
    eliminated_factor points;
    int32_t largest_kept;
    inverse_layout layout;
    const double *inverse;
    int64_t count;
    const point_pair *pairs;
    double *values;
} point_job;

typedef struct block_copy {
    cell_target from;
    int64_t to, to_row_stride;
    int32_t rows, columns;
} block_copy;

/* Each but the first calls a function of src/formulas for every item. */
typedef struct covariance_operations {
    const inverse_operations *inverse;
    vesta_status (*copy_blocks)(backend *self, int64_t count, const block_copy *copies,
                                const double *from, double *to);
    vesta_status (*point_pairs)(backend *self, const point_job *job);
    vesta_status (*factor_diagonal_blocks)(backend *self, const diagonal_blocks *blocks);
    vesta_status (*finish_pairs)(backend *self, const diagonal_blocks *blocks, int64_t count,
                                 const block_pair *pairs, double *values, double *overflows);
    vesta_status (*rebase_rows)(backend *self, const basis_change *change);
    vesta_status (*restore_pairs)(backend *self, const diagonal_blocks *blocks, int64_t count,
                                  const block_pair *pairs, double *values);
    vesta_status (*shrinkages)(backend *self, const diagonal_blocks *before,
                               const diagonal_blocks *after, int64_t columns, double *results);
} covariance_operations;
