/*
 * The scalar recurrence of preconditioned conjugate gradients, and its stopping tests. See Hestenes
 * and Stiefel, "Methods of conjugate gradients for solving linear systems" (1952).
 */
#pragma once

#include "backend/recurrence.h"
#include "base/formula.h"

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
