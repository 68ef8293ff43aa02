/* Matrices as back ends see them, and their operators. Any dimension may be zero. */
#pragma once

#include "backend/vectors.h"
#include "vesta/matrix.h"

typedef struct dense_matrix {
    int64_t rows, columns, leading;
    vesta_order order;
    vesta_symmetry symmetry;
    double *values;
} dense_matrix;

/*
 * A validated block structure, with its arrays all in host or all in device memory. Cells are
 * row-major, and unsorted within a row block. A symmetric pattern has no cell outside its triangle,
 * and the other half of a diagonal cell must not be read. CSR and CSC are patterns of 1 x 1 blocks.
 */
typedef struct block_pattern {
    int32_t row_blocks, column_blocks, cells;
    int32_t rows, columns;
    int32_t row_size, column_size; /* The size that all blocks share, or 0. */
    vesta_symmetry symmetry;
    int64_t value_count;
    int32_t *row_starts;    /* [row_blocks + 1] first row of each block */
    int32_t *column_starts; /* [column_blocks + 1] */
    int32_t *row_cells;     /* [row_blocks + 1] first cell of each block */
    int32_t *cell_columns;  /* [cells] */
    int64_t *cell_offsets;  /* [cells] */
} block_pattern;

typedef struct block_matrix {
    block_pattern pattern;
    double *values;
    struct column_index *index; /* Defined by each back end: the cells of each column block. */
} block_matrix;

/* Defined by each back end: what it needs to sum the diagonal blocks of J'J. */
typedef struct gram_plan gram_plan;

enum {
    MAX_GRAM_WIDTH = 46340 /* Its square is the last to fit 32 bits. */
};

/* Products are for general matrices. With b = 0, y is not read. */
typedef struct matrix_operations {
    /* Sets `matrix->index`, whose host and device parts the two arenas own. Reads no values. */
    vesta_status (*index_columns)(backend *self, block_matrix *matrix, arena *host, arena *device);

    /* y = a A x + b y, or the same with A'. Only the transposed product needs the index. */
    vesta_status (*block_multiply)(backend *self, const block_matrix *matrix, bool transposed,
                                   double a, const double *x, double b, double *y);
    vesta_status (*dense_multiply)(backend *self, const dense_matrix *matrix, bool transposed,
                                   double a, const double *x, double b, double *y);

    /* The same for several vectors, with `a` 1 or -1. Many may round otherwise than one. */
    vesta_status (*block_multiply_panel)(backend *self, const block_matrix *matrix, bool transposed,
                                         double a, vector_panel x, double b, vector_panel y);
    /* y = A' x, for a matrix that is not empty. */
    vesta_status (*dense_project_panel)(backend *self, const dense_matrix *matrix, vector_panel x,
                                        vector_panel y);

    /* The diagonal of a symmetric matrix, or of J'J for a general one (which needs the index). */
    vesta_status (*block_diagonal)(backend *self, const block_matrix *matrix, double *diagonal);
    vesta_status (*dense_diagonal)(backend *self, const dense_matrix *matrix, double *diagonal);

    /* The diagonal blocks of J'J, as full squares one after another. Both need the index. */
    vesta_status (*plan_gram)(backend *self, const block_matrix *matrix, arena *host, arena *device,
                              gram_plan **plan);
    vesta_status (*block_gram)(backend *self, const block_matrix *matrix, const gram_plan *plan,
                               double *squares);

    /* A = A diag(scales), for a general matrix. */
    vesta_status (*block_scale)(backend *self, const block_matrix *matrix, const double *scales);
    vesta_status (*dense_scale)(backend *self, const dense_matrix *matrix, const double *scales);

    /*
     * Writes the lower triangle of A + diag(shift), or J'J + diag(shift), to a column-major array.
     * Where sources[j] is negative, row and column j are the identity's. Both may be NULL.
     */
    vesta_status (*dense_form)(backend *self, const dense_matrix *matrix, const double *shift,
                               const int32_t *sources, double *target, int64_t leading);
} matrix_operations;
