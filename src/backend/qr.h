/*
 * The second seam again, for QR: an orthogonal factorization of a general matrix A stacked on the
 * diagonal damping D, by a back end or by the reference.
 */
#pragma once

#include "backend/dense_algebra.h"
#include "backend/qr_plan.h"

BEGIN_C_LINKAGE

/* What earlier tries with the same values have shown of a column. */
typedef struct qr_advice {
    double norm; /* Without damping, if its square is out of range; else 0. */
    /*
     * Some try called it dependent. A static plan must drop a dependent column's entries as it
     * meets them, before it knows their whole norm. Doing that to a good column would cost
     * accuracy, so it is done only to suspects.
     */
    bool suspect;
    bool dependent; /* The last try did. */
    bool deflated;  /* It carries a null vector, so it is dependent whatever its pivot would be. */
} qr_advice;

typedef struct qr_request {
    const double *shift;     /* [columns] D^2, or NULL */
    const int32_t *sources;  /* [columns] negative for a constant column, or NULL; never changes */
    const qr_advice *advice; /* [columns], or NULL on a first try */
    double tolerance;        /* as in vesta_solver_options, and not negative */
    /*
     * If positive, the factor serves a search for null vectors: the dependent columns are left out,
     * and each of the others is damped by at least this share of its norm.
     */
    double least_damping;
} qr_request;

/* What a factorization tells of each column. */
typedef struct qr_findings {
    /* Of the unscaled pivot's size: -infinity if dependent, NaN if not finite. */
    double *logarithms;
    /* With the damping. 0 if constant; 0 or infinite if the square is out of range. */
    double *norms;
    /* The norm over the damping. The largest bounds the inverse of R with unit columns. */
    double *exposures;
} qr_findings;

/* Dependent columns are left out of each of these, and their unknowns are zero. */
typedef enum qr_problem {
    QR_LEAST_SQUARES, /* From b [rows] to the x [columns] of  min |A x - b|^2 + |D x|^2. */
    QR_NORMAL,        /* From g [columns] to the x [columns] of  (A'A + D^2) x = g. */
    QR_SCALED_NORMAL, /* The same for the scaled columns, unless `is_sound`: the inverse of R'R. */
    QR_MINIMUM_NORM   /* From g [columns] to the shortest x [rows] with  A'x = g;  D is 0. */
} qr_problem;

/* An implementation's own state is a struct that starts with this one. There is a column. */
typedef struct qr_factor {
    const struct qr_factor_operations *operations;
    int64_t nonzeros; /* in R, without padding */
    double flops;
    bool drops_only_suspects; /* It is of no use unless each dependent column was one. */
    bool is_sound;            /* The last factorization has itself found R far from singular. */
} qr_factor;

typedef struct qr_factor_operations {
    /* Accepts a partly built factor. */
    void (*destroy)(qr_factor *self);

    /* Takes all that the calls below need from an arena, which may only be counting. */
    vesta_status (*reserve)(qr_factor *self, arena *device);

    /* Factors the matrix's current values, and calls qr_note_column() for each column. */
    vesta_status (*factor)(qr_factor *self, const qr_request *request, qr_findings findings);

    /* `to` may be `from`. */
    vesta_status (*solve)(qr_factor *self, qr_problem problem, const double *from, double *to);

    /* Changes to DOUBLE or SINGLE, after which reserve() is due again. NULL with only FP64. */
    void (*set_precision)(qr_factor *self, vesta_precision precision);

    /*
     * Stores the weights [columns] with which the scaled columns that were kept fit a scaled
     * dependent one, from R alone. NULL, or VESTA_UNSUPPORTED, if R does not hold that column.
     */
    vesta_status (*fit_column)(qr_factor *self, int64_t column, double *weights);

    /*
     * solve() for many vectors, as matrix products, with `from` in either memory. Allocates only
     * for more vectors than ever before, and takes fewer at a time where memory is short. May be
     * NULL.
     */
    vesta_status (*solve_panel)(qr_factor *self, qr_problem problem, vector_panel from,
                                vesta_memory memory, vector_panel to);
} qr_factor_operations;

/* On failure the result is NULL or partly built. */
typedef struct qr_operations {
    /* For a matrix of this size, its dense_stacked() form, and squares of as many columns. */
    vesta_status (*create_algebra)(backend *owner, int64_t rows, int64_t columns,
                                   dense_algebra **created);

    /* FP64 or FP32. The matrix, with its column index, and the plan outlive the result. */
    vesta_status (*create_sparse)(backend *owner, const block_matrix *matrix, const qr_plan *plan,
                                  vesta_precision precision, qr_factor **created);

    int32_t chunk_rows; /* The most rows in a chunk of a plan. */
} qr_operations;

END_C_LINKAGE
