/*
 * AUTO takes QR for a matrix with dense rows, before it knows what the solver is for. A covariance,
 * or a look at the factor, needs Cholesky after all, and the solver then starts over with that.
 */
#include "base/sizes.h"
#include "solve/solver.h"

#include <math.h>

/* Factors with the damping that another method last had. */
static vesta_status repeat_factor(vesta_solver *self, const linear_method *before, arena *host)
{
    const int64_t columns = before->matrix->columns;
    vesta_damping damping = {.struct_size = sizeof damping, .memory = VESTA_MEMORY_HOST};
    if (before->given_shift) {
        double *vector = NULL;
        VESTA_TRY(ARENA_ARRAY(host, vector, columns));
        VESTA_TRY(before->device->runtime->fetch(before->device, vector, before->given_shift,
                                                 bytes_of_doubles(columns)));
        for (int64_t j = 0; j < columns; j++)
            vector[j] = sqrt(vector[j]);
        damping.vector = vector;
    }
    return vesta_solver_factor(self, &damping);
}

static vesta_status start_over(vesta_solver *self, const vesta_solver *before)
{
    vesta_matrix *matrix = before->method.matrix;
    solver_use use = before->method.use;
    use.needs_cholesky = true;
    VESTA_TRY(solver_init(self, matrix, before->choice.cholesky_options, use));
    if (!method_is_cholesky(&self->method))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "this needs a Cholesky factor, and none fits: %s",
                          before->choice.reason);
    if (!before->refiner.factored || before->refiner.revision != matrix->revision)
        return VESTA_OK;
    arena scratch = {0};
    const vesta_status status = repeat_factor(self, &before->method, &scratch);
    arena_release(&scratch);
    return status;
}

/* A solver's parts point at each other, so each of the two is only used at the solver's address. */
static vesta_status replace_or_keep(vesta_solver *self)
{
    const vesta_solver before = *self;
    *self = (vesta_solver){.analyze_seconds = before.analyze_seconds};
    const vesta_status status = start_over(self, &before);
    const vesta_solver kept = status == VESTA_OK ? *self : before;
    if (status == VESTA_OK)
        *self = before;
    solver_release(self);
    *self = kept;
    return status;
}

vesta_status solver_require_cholesky(vesta_solver *self)
{
    if (!self->choice.cholesky_options)
        return VESTA_OK;
    RETURN_IN_CONTEXT(self->method.matrix->context, replace_or_keep(self));
}
