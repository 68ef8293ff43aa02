/* The steps of dense QR, as LAPACK or cuBLAS and cuSOLVER provide them. FP64. */
#pragma once

#include "backend/matrices.h"
#include "backend/vectors.h"

BEGIN_C_LINKAGE

/* to = diag(left) from diag(right) + diag(diagonal).  A zero in left or right wins over a NaN. */
typedef struct dense_scaling {
    dense_matrix to;
    dense_matrix from;                     /* May be `to`. Without values it is zero. */
    bool upper;                            /* Takes `from` to be zero below its diagonal. */
    const double *left, *right, *diagonal; /* Each may be NULL. */
    bool unit;                             /* Writes ones on the diagonal, whatever was there. */
} dense_scaling;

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

END_C_LINKAGE
