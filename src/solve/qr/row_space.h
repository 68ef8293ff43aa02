/*
 * Projection onto the row space of a matrix F of deficient rank, by its QR factor. That is all that
 * a solution of minimum norm needs. If F is J, it is the projection of any least-squares solution.
 * If F is J', the projection of b is the nearest right-hand side that can be met.
 */
#pragma once

#include "solve/qr/null_vectors.h"

typedef struct row_space {
    const vesta_matrix *matrix;
    backend *device;
    qr_factor *factor;
    const exact_product *exact;

    /* From the last factorization. */
    int64_t count;   /* of dependent columns */
    double heaviest; /* The largest norm among them. */
    double size;     /* balanced_size() of all the norms */
    double tolerance, rounding;
    bool has_gap;        /* Whether the singular values settle the rank. */
    bool has_null_basis; /* Then `basis` holds that, and nothing iterates. */

    /* In host memory. The iteration uses an entry of the first four for each dependent column. */
    double *right, *next, *direction, *weights;
    int32_t *indices; /* [columns] */
    double *basis;    /* [basis_entries] The earlier values of `right`, as far as they fit. */
    int64_t basis_entries;

    /* In device memory, and [columns] unless they are by row. */
    int32_t *dependent, *places; /* The dependent columns, and each one's place there or -1. */
    double *norms, *given, *left, *null, *spare, *by_row;
} row_space;

/* The products with F and its factor outlive it, and the arenas own all that it takes. */
VESTA_NODISCARD vesta_status row_space_analyze(row_space *self, const exact_product *exact,
                                               qr_factor *factor, arena *host);
VESTA_NODISCARD vesta_status row_space_reserve(row_space *self, arena *device);

/* Due after each factorization that finds a dependent column. */
VESTA_NODISCARD vesta_status row_space_prepare(row_space *self, null_search *search);

/* Projects x [columns] in place. Waits. After VESTA_NOT_CONVERGED x is undefined. */
VESTA_NODISCARD vesta_status row_space_project(const row_space *self, double *x);

/* The same for a basic solution, and it also fails if the shorter x does not fit as well. */
VESTA_NODISCARD vesta_status row_space_shorten(const row_space *self, double *x);

/* The shortest x [rows] that minimizes |F'x - b|. It fails likewise, and x may be b. */
VESTA_NODISCARD vesta_status row_space_solve(const row_space *self, const double *b, double *x);
