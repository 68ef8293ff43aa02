/* The steps of dense QR, as LAPACK or cuBLAS and cuSOLVER provide them. FP64. */
#ifndef VESTA_BACKEND_DENSE_ALGEBRA_H
#define VESTA_BACKEND_DENSE_ALGEBRA_H

#include "backend/matrices.h"
#include "backend/vectors.h"
#include "base/sizes.h"

#ifdef __cplusplus
extern "C" {
#endif

SHARED_FORMULA double *dense_entry(const dense_matrix *self, int64_t row, int64_t column)
{
    return self->values + (self->order == VESTA_COLUMN_MAJOR ? row + column * self->leading
                                                             : row * self->leading + column);
}

static inline dense_matrix dense_columns(double *values, int64_t rows, int64_t columns)
{
    const dense_matrix matrix = {rows,          columns, rows > 0 ? rows : 1, VESTA_COLUMN_MAJOR,
                                 VESTA_GENERAL, values};
    return matrix;
}

/* The shape of a matrix with a square below it, and each column on a cache line. */
static inline dense_matrix dense_stacked(int64_t rows, int64_t columns)
{
    const int64_t cache_line = 16;
    dense_matrix matrix = dense_columns(NULL, rows + columns, columns);
    matrix.leading = round_up(matrix.rows, cache_line);
    return matrix;
}

static inline dense_matrix dense_part(dense_matrix whole, int64_t first_row, int64_t first_column,
                                      int64_t rows, int64_t columns)
{
    whole.values = dense_entry(&whole, first_row, first_column);
    whole.rows = rows;
    whole.columns = columns;
    return whole;
}

static inline dense_matrix dense_transposed(dense_matrix matrix)
{
    const int64_t rows = matrix.rows;
    matrix.rows = matrix.columns;
    matrix.columns = rows;
    matrix.order = matrix.order == VESTA_COLUMN_MAJOR ? VESTA_ROW_MAJOR : VESTA_COLUMN_MAJOR;
    return matrix;
}

/* to = diag(left) from diag(right) + diag(diagonal).  A zero in left or right wins over a NaN. */
typedef struct dense_scaling {
    dense_matrix to;
    dense_matrix from;                     /* May be `to`. Without values it is zero. */
    bool upper;                            /* Takes `from` to be zero below its diagonal. */
    const double *left, *right, *diagonal; /* Each may be NULL. */
} dense_scaling;

SHARED_FORMULA void dense_scale_entry(const dense_scaling *self, int64_t row, int64_t column)
{
    const double left = self->left ? self->left[row] : 1;
    const double right = self->right ? self->right[column] : 1;
    double value = 0;
    if (self->from.values && left != 0 && right != 0 && (!self->upper || row <= column))
        value = left * *dense_entry(&self->from, row, column) * right;
    self->to.values[row + column * self->to.leading] =
        self->diagonal && row == column ? value + self->diagonal[row] : value;
}

/* Writes the stored entries of one row block. */
SHARED_FORMULA void dense_scatter_block(const block_matrix *from, int32_t block,
                                        const dense_matrix *to)
{
    const block_pattern *pattern = &from->pattern;
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const double *value = from->values + pattern->cell_offsets[cell];
        const int32_t *columns = pattern->column_starts + pattern->cell_columns[cell];
        for (int32_t i = pattern->row_starts[block]; i < pattern->row_starts[block + 1]; i++)
            for (int32_t j = columns[0]; j < columns[1]; j++)
                *dense_entry(to, i, j) = *value++;
    }
}

/* An implementation's own state, with its workspace, is a struct that starts with this one. */
typedef struct dense_algebra {
    const struct dense_operations *operations;
} dense_algebra;

/* Matrices that are written are column-major, and none is empty. */
typedef struct dense_operations {
    void (*destroy)(dense_algebra *self);
    vesta_status (*reserve)(dense_algebra *self, arena *device);

    vesta_status (*scale)(dense_algebra *self, dense_scaling scaling);
    vesta_status (*scatter)(dense_algebra *self, const block_matrix *from, dense_matrix to);

    /* result = a left right + b result. With b = 0 the result is not read. */
    vesta_status (*multiply)(dense_algebra *self, double a, dense_matrix left, dense_matrix right,
                             double b, dense_matrix result);

    /* sides = inverse(R) sides, or the same with R', for the upper triangle R of a square. */
    vesta_status (*divide)(dense_algebra *self, dense_matrix square, bool transposed,
                           dense_matrix sides);

    /* Replaces the upper triangle by R, with R'R the symmetric matrix. Waits. */
    vesta_status (*cholesky)(dense_algebra *self, dense_matrix square, bool *failed);

    /*
     * QR in place, in the form of LAPACK's geqrf. Given `order`, which then receives the column
     * taken at each step, the matrix is square and the longest remaining column is always next.
     */
    vesta_status (*householder)(dense_algebra *self, dense_matrix matrix, double *taus,
                                int32_t *order);

    /* vector = Q vector, or the same with Q', for what householder() left. */
    vesta_status (*reflect)(dense_algebra *self, dense_matrix reflectors, const double *taus,
                            bool transposed, double *vector);
} dense_operations;

#ifdef __cplusplus
}
#endif
#endif
