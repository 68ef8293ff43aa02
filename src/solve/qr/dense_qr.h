/* Dense QR over a back end's dense algebra: CholeskyQR2 where that is safe, else Householder. */
#pragma once

#include "backend/qr.h"
#include "base/workspace.h"
#include "formulas/qr_weight.h"
#include "matrix/matrix.h"

typedef enum dense_route {
    ROUTE_HOUSEHOLDER,
    ROUTE_PIVOTED, /* Householder, and then its R once more with column pivoting. */
    ROUTE_CHOLESKY
} dense_route;

/* Arrays of `columns` numbers, side by side so that they travel together. */
typedef struct column_numbers {
    double *scales, *damping, *squared_damping;
} column_numbers;

enum {
    COLUMN_NUMBERS = sizeof(column_numbers) / sizeof(double *)
};

typedef struct dense_qr {
    qr_factor base;
    vesta_matrix *matrix;
    backend *device;
    dense_algebra *algebra;
    const dense_operations *steps;
    int64_t columns;
    bool may_use_cholesky;
    dense_route route; /* of the last factorization */

    /* In host memory, each [columns]. */
    arena host;
    const uint8_t *constant; /* or NULL */
    qr_weight *weights;
    qr_advice *advice;
    double *findings; /* QR_FINDINGS for each column */
    column_numbers host_numbers;
    double *fetched, *pivots;
    int32_t *host_order, *host_places;

    /* In device memory. */
    dense_matrix stacked; /* The matrix on its damping; then reflectors, or CholeskyQR2's Q1. */
    dense_matrix square;  /* The pivoted R, or CholeskyQR2's inverse of its first R. */
    dense_matrix gram;    /* CholeskyQR2's second R. */
    column_numbers numbers;
    double *taus, *pivoted_taus;
    int32_t *order, *places; /* The column at each step of the pivoted R, and the inverse or -1. */
    int64_t rank;
    double *long_vector, *vector, *other_vector;
    growing_workspace many_vectors;
} dense_qr;

/* What a solve works in, with a column for each vector. */
typedef struct dense_sides {
    dense_matrix tall;          /* with the rows of `stacked` */
    dense_matrix first, second; /* with a row for each column */
    double *squares; /* Two for a block of reflectors. NULL applies them to one vector. */
} dense_sides;

/*
 * `constant` marks columns, or is NULL; it and the matrix outlive the result. With `minimum_norm`
 * false, QR_MINIMUM_NORM may not be asked for. On failure the result is NULL or partly built.
 */
VESTA_NODISCARD vesta_status dense_qr_create(vesta_matrix *matrix, const uint8_t *constant,
                                             bool minimum_norm, qr_factor **created);

/* Sets the weights and their numbers from squared column norms, left in `fetched`. Waits. */
VESTA_NODISCARD vesta_status dense_qr_weigh(dense_qr *self, const qr_request *request,
                                            const double *squares);

/* Copies a square's diagonal to `vector`. */
VESTA_NODISCARD vesta_status dense_qr_take_diagonal(const dense_qr *self, dense_matrix square);

/* The same to `fetched`. Waits. */
VESTA_NODISCARD vesta_status dense_qr_fetch_diagonal(const dense_qr *self, dense_matrix square);

/* Whether the least singular value of a square's upper triangle is safely above a bound. Waits. */
VESTA_NODISCARD vesta_status dense_qr_is_above(const dense_qr *self, dense_matrix square,
                                               double bound, bool *above);

/* Sets the weights and, if it is `accurate`, the factor and `pivots`. */
VESTA_NODISCARD vesta_status cholesky_qr_factor(dense_qr *self, const qr_request *request,
                                                bool *accurate);
VESTA_NODISCARD vesta_status cholesky_qr_solve(const dense_qr *self, qr_problem problem,
                                               dense_matrix from, dense_matrix to,
                                               const dense_sides *work);

/* Copies the first rows of column-major matrices, in any memory. */
VESTA_NODISCARD vesta_status dense_qr_copy(const dense_qr *self, int64_t rows, dense_matrix from,
                                           dense_matrix to);

/* These are the qr_factor_operations of the same names. */
vesta_status dense_qr_solve(qr_factor *base, qr_problem problem, const double *from, double *to);
vesta_status dense_qr_solve_panel(qr_factor *base, qr_problem problem, vector_panel from,
                                  vesta_memory memory, vector_panel to);
vesta_status dense_qr_fit_column(qr_factor *base, int64_t column, double *weights);
