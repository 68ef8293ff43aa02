/* Iterative refinement, over the factor of any family on any back end. */
#pragma once

#include "solve/refine/residual.h"

/* H is the damped matrix, and the factor is that of some M near it. All are [columns]. */
typedef struct refinement_vectors {
    double_double *x, *trial; /* trial = x + step */
    double *residual;         /* of x */
    double *trial_residual;
    double *step;              /* inverse(M) residual */
    double *direction, *image; /* The last conjugate direction p, and H p. */
} refinement_vectors;

typedef struct refinement {
    linear_method *method;
    arena host, structure, numeric;
    bool analyzed, reserved;
    residual_workspace residuals;
    refinement_vectors vectors;
} refinement;

/* Without `extra`, a MIXED method is refined to the accuracy of DOUBLE, or to `tolerance`. */
typedef struct refinement_target {
    bool extra;
    bool digits; /* Six correct digits at least, which the normal equations alone do not give. */
    double tolerance;
} refinement_target;

typedef struct refinement_outcome {
    bool reached;
    int steps;
    double backward_error;
} refinement_outcome;

/* The device memory that refinement takes, erring on the high side. */
double refinement_most_bytes(const vesta_matrix *matrix);

/* A blank one holds nothing. refinement_release() makes it blank again. */
refinement refinement_blank(linear_method *method);
void refinement_release(refinement *self);

/* Builds what depends on the structure alone. Until then the next three do nothing. */
VESTA_NODISCARD vesta_status refinement_analyze(refinement *self);
VESTA_NODISCARD vesta_status refinement_reserve(refinement *self);
VESTA_NODISCARD vesta_status refinement_count_storage(refinement *self, arena *counter);
void refinement_release_storage(refinement *self);

/* Gets ready for the matrix's current values. Analyzes and reserves, if that has not been done. */
VESTA_NODISCARD vesta_status refinement_prepare(refinement *self);

/* Waits. Writes x, which may be the side's g, only if the target is reached. */
VESTA_NODISCARD vesta_status refinement_solve(refinement *self, refinement_target target,
                                              right_side side, double *x,
                                              refinement_outcome *outcome);

/*
 * Whether refinement solves for a random right-hand side, which it cannot if the matrix is
 * singular. Waits, and overwrites the method's right-hand sides.
 */
VESTA_NODISCARD vesta_status refinement_solves_probe(refinement *self, bool extra, bool *reached);
