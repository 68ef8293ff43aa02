/*
 * The scalars of conjugate gradients for  A x = b,  which stay in device memory. r is the residual,
 * z the preconditioned residual, and p the direction.
 */
#ifndef VESTA_FORMULAS_RECURRENCE_H
#define VESTA_FORMULAS_RECURRENCE_H

#include "base/formula.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Iteration stops at whichever comes first. */
typedef struct stopping_rule {
    /* On the residual: sqrt(r'z) has fallen to this share of what it was. */
    double tolerance;
    /*
     * On the model  Q = x'A x / 2 - b'x:  the last iteration lowered it by less than this share of
     * the mean of all (Nash and Sofer, 1990). 0 for no such rule.
     */
    double forcing_tolerance;
    int64_t max_iterations; /* At least 1. */
} stopping_rule;

typedef enum conjugate_verdict {
    VERDICT_STARTING, /* So that zeroed memory is the first state. */
    VERDICT_RUNNING,
    VERDICT_CONVERGED,
    VERDICT_OUT_OF_ITERATIONS,
    VERDICT_INDEFINITE,
    VERDICT_NOT_FINITE
} conjugate_verdict;

typedef struct recurrence {
    double curvature;   /* p'A p, written by a reduction */
    double next_energy; /* r'z after the step along p, written by a reduction */
    double energy;      /* r'z before it */
    double first_energy;
    double model; /* -2 Q */
    int64_t iterations;
    conjugate_verdict verdict;
} recurrence;

/* How far to go along p. It is 0 after a verdict, so iterations queued past one change nothing. */
SHARED_FORMULA double recurrence_step(const recurrence *self)
{
    return self->verdict == VERDICT_RUNNING && self->curvature > 0 ? self->energy / self->curvature
                                                                   : 0;
}

/* `fall` is what the last iteration added to `model`. */
SHARED_FORMULA conjugate_verdict recurrence_judge(const recurrence *self, double fall,
                                                  stopping_rule rule)
{
    if (!isfinite(self->energy))
        return VERDICT_NOT_FINITE;
    if (self->energy < 0)
        return VERDICT_INDEFINITE;
    if (self->energy <= rule.tolerance * rule.tolerance * self->first_energy ||
        (double)self->iterations * fall < rule.forcing_tolerance * self->model)
        return VERDICT_CONVERGED;
    return self->iterations < rule.max_iterations ? VERDICT_RUNNING : VERDICT_OUT_OF_ITERATIONS;
}

/* The state that follows one whose two reductions are complete. */
SHARED_FORMULA recurrence recurrence_advance(recurrence state, stopping_rule rule)
{
    if (state.verdict > VERDICT_RUNNING)
        return state;
    const double fall = recurrence_step(&state) * state.energy;
    if (state.verdict == VERDICT_STARTING) {
        state.first_energy = state.next_energy;
    } else if (isfinite(state.curvature) && state.curvature > 0) {
        state.iterations++;
    } else {
        state.verdict = isfinite(state.curvature) ? VERDICT_INDEFINITE : VERDICT_NOT_FINITE;
        return state;
    }
    state.model += fall;
    state.energy = state.next_energy;
    state.verdict = recurrence_judge(&state, fall, rule);
    return state;
}

/* The share of the last direction in the next. With 0, the last is not read. */
SHARED_FORMULA double recurrence_memory(const recurrence *self)
{
    return self->verdict == VERDICT_RUNNING ? self->next_energy / self->energy : 0;
}

typedef struct conjugate_vectors {
    int64_t count;
    double *solution, *residual, *direction;
    double *image; /* A p, and then z */
} conjugate_vectors;

#endif
