/* Iterative refinement, over the factor of any family on any back end. */
#ifndef VESTA_SOLVE_REFINE_REFINEMENT_H
#define VESTA_SOLVE_REFINE_REFINEMENT_H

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
    residual_workspace residuals;
    refinement_vectors vectors;
    int64_t fallback_growth; /* The bytes that an FP64 factor takes beyond the FP32 one. */
    /* Since the last factorization, and how many would have paid for an FP64 one. */
    double steps_taken, affordable_steps;
} refinement;

/* The device memory that refinement takes, erring on the high side. */
double refinement_most_bytes(const vesta_matrix *matrix);

/* Gives the solver a `refinement`, unless it has one. */
VESTA_NODISCARD vesta_status refinement_analyze(vesta_solver *solver);

/* Takes from an arena, which may only be counting. */
VESTA_NODISCARD vesta_status refinement_reserve(refinement *self, arena *device);

/*
 * Gets ready for the matrix's current values, once the solver's storage is reserved. Allocates if
 * the analysis did not expect to refine.
 */
VESTA_NODISCARD vesta_status refinement_prepare(vesta_solver *solver);

/* Whether refining this many more solutions is likely to cost less than factoring in FP64. */
bool refinement_can_afford(const refinement *self, int64_t count);

/*
 * Solves to the accuracy that the solver's precision promises, or for MIXED to `tolerance` if that
 * is larger. Writes x, which may be the side's g, only if that is `reached`. Raises the report's
 * steps and error to this solve's. Waits.
 */
VESTA_NODISCARD vesta_status refinement_solve(vesta_solver *solver, right_side side,
                                              double tolerance, double *x, bool *reached);

/*
 * Whether refinement solves for a random right-hand side, which it cannot if the matrix is
 * singular. Waits, and overwrites the solver's right-hand sides.
 */
VESTA_NODISCARD vesta_status refinement_solves_probe(vesta_solver *solver, bool *reached);

#endif
