/*
 * Residuals of  (H + diag(shift)) x = g  from the matrix as it was given, in twice the working
 * precision. H is a symmetric matrix, or J'J, which is never formed.
 *
 * Least squares is the augmented system  s + J x = b,  J's = shift x.  The misfit s is taken anew
 * from its first row for every x, and kept in twice the precision too, so only the second row has a
 * residual. That is what makes a large misfit harmless. See Bjorck, "Iterative refinement of linear
 * least squares solutions I" (1967).
 */
#pragma once

#include "backend/double_double.h"
#include "solve/method/method.h"

/* In device memory. At most one is set: g = J'b, or g itself. With neither, g is zero. */
typedef struct right_side {
    const double *b, *g;
    int exponent; /* Residuals are those of the side times this power of two. */
} right_side;

typedef struct residual_workspace {
    const linear_method *method;
    double_double_plan *plan;
    double_double *misfit; /* [rows] */
    double_double *sum;    /* [columns] */
    double *diagonal;      /* [columns] of H */
    double *largest;       /* [MEASURES] */
} residual_workspace;

/* Builds what depends on the structure alone. The arenas outlive the workspace. */
VESTA_NODISCARD vesta_status residual_analyze(residual_workspace *self, const linear_method *method,
                                              arena *host, arena *device);

/* Takes from an arena, which may only be counting. */
VESTA_NODISCARD vesta_status residual_reserve(residual_workspace *self, arena *device);

/* To be called whenever the matrix has new values. */
VESTA_NODISCARD vesta_status residual_read_values(const residual_workspace *self);

/*
 * Writes the rounded residual of x under the method's shift, and waits for `largest` [MEASURES]
 * in host memory. `x` and `step` are as in residual_terms.
 */
VESTA_NODISCARD vesta_status residual_compute(const residual_workspace *self, right_side side,
                                              const double_double *x, const double *step,
                                              double *residual, double *largest);

/* The same under any shift, without waiting. The residual may replace the side's g. */
VESTA_NODISCARD vesta_status residual_queue(const residual_workspace *self, right_side side,
                                            const double *shift, const double_double *x,
                                            const double *step, double *residual);
