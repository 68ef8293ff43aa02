/* The QR methods. Their solving order is the matrix's own. */
#ifndef VESTA_SOLVE_QR_H
#define VESTA_SOLVE_QR_H

#include "solve/row_space.h"
#include "solve/solver.h"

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

    row_space rows; /* Without a matrix unless solutions are of minimum norm. */
    double *side;   /* [rows] in device memory, for a wide matrix */
    double *norms;  /* [columns] in host memory, with `rows` */

    /* For a sparse factor with the default tolerance, whose rank is checked; else NULL. */
    double *host_norms;
    double *probe; /* in device memory */
} qr_state;

#endif
