/* The QR methods. Their solving order is the matrix's own. */
#ifndef VESTA_SOLVE_QR_H
#define VESTA_SOLVE_QR_H

#include "backend/qr.h"
#include "solve/solver.h"

/* The vectors of a wide matrix's solve, in device memory. */
typedef struct wide_vectors {
    double *side, *residual, *gradient, *direction, *fit; /* [rows] */
    double *step;                                         /* [columns] */
} wide_vectors;

typedef struct qr_state {
    vesta_matrix *transposed; /* Factored in the place of a wide matrix; else NULL. */
    qr_plan plan;             /* Empty unless the method is Vesta's own sparse one. */
    qr_factor *factor;        /* NULL if what is factored has no columns. */
    double tolerance;
    int64_t full_rank;
    uint8_t *constant; /* [columns] in host memory, or NULL */
    int32_t *sources;  /* The same as a mask in device memory. */

    /* For each column that is factored, its qr_log_pivot(); on the host only if one is not finite.
     */
    double *logarithms, *host_logarithms;
    wide_vectors wide;

    /* For a sparse factor with the default tolerance, whose rank is checked; else NULL. */
    double *host_norms;
    double *probe; /* in device memory */
} qr_state;

VESTA_NODISCARD vesta_status wide_reserve(vesta_solver *self, arena *device);

/* The shortest x that minimizes |J x - b|. x may be b. */
VESTA_NODISCARD vesta_status wide_solve(vesta_solver *self, const double *b, double *x);

#endif
