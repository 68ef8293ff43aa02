/* Solving with L or with L' alone. */
#include "base/versioned.h"
#include "factor/steps.h"
#include "solve/cholesky/cholesky.h"
#include "vesta/factor.h"

#include <math.h>

/* Where the device shares the host's memory, its arrays are the host's, which must then stay. */
static vesta_status upload_steps(vesta_solver *self, arena *scratch)
{
    linear_method *method = &self->method;
    vesta_context *context = method->matrix->context;
    factor_steps order = {0};
    VESTA_TRY(factor_steps_create(
        method, context_shares_host_memory(context) ? &method->host : scratch, &order));
    VESTA_TRY(CONTEXT_MIRROR(context, &method->structure, order.columns, order.count));
    VESTA_TRY(CONTEXT_MIRROR(context, &method->structure, order.steps, solving_columns(method)));
    self->to_steps = order.columns;
    self->from_steps = order.steps;
    self->step_count = order.count;
    return VESTA_OK;
}

static vesta_status hold_steps(vesta_solver *self)
{
    linear_method *method = &self->method;
    const arena host = method->host;
    const arena structure = method->structure;
    arena scratch = {0};
    const vesta_status status = upload_steps(self, &scratch);
    arena_release(&scratch);
    if (status != VESTA_OK) {
        arena_rewind(&method->host, host);
        arena_rewind(&method->structure, structure);
    }
    return status;
}

static vesta_status sweep(vesta_solver *self, sweep_extent extent, const double *b, double *x,
                          const vesta_solve_options *sides)
{
    linear_method *method = &self->method;
    backend *device = method->device;
    const int64_t order = self->step_count;
    const int64_t count = sides->count;
    /* A method that keeps the matrix's order has one array for its vectors, and we need two. */
    VESTA_TRY(method_hold_vectors(method, method->to_solving ? count : size_product(2, count)));
    const vector_panel given = {method->given, order, count};
    const vector_panel ordered = {method->to_solving ? method->ordered
                                                     : given.values + order * count,
                                  solving_columns(method), count};
    VESTA_TRY(copy_columns(device, order, count, given.values, order, b, sides->b_leading));
    VESTA_TRY(device->vectors->gather(device, ordered.leading, self->from_steps, given, ordered));
    VESTA_TRY(cholesky_sweep(method, extent, ordered));
    VESTA_TRY(device->vectors->gather(device, order, self->to_steps, ordered, given));
    VESTA_TRY(copy_columns(device, order, count, x, sides->x_leading, given.values, order));
    double largest = 0;
    VESTA_TRY(context_reduce(method->matrix->context, REDUCE_ABSOLUTE_MAX, order * count,
                             given.values, NULL, 1, &largest));
    return isfinite(largest) ? VESTA_OK : method_fail_not_finite();
}

static vesta_status solve_half(vesta_solver *self, sweep_extent extent, const double *b, double *x,
                               const vesta_solve_options *options)
{
    VESTA_IMPORT(vesta_solve_options, sides, options);
    VESTA_TRY(factor_require(self, true));
    if (!self->to_steps)
        VESTA_TRY(hold_steps(self));
    VESTA_TRY(solver_check_sides(b, self->step_count, x, self->step_count, &sides));
    return sides.count == 0 || self->step_count == 0 ? VESTA_OK : sweep(self, extent, b, x, &sides);
}

vesta_status vesta_solver_solve_l(vesta_solver *solver, const double *b, double *x,
                                  const vesta_solve_options *options)
{
    VESTA_REQUIRE_POINTER(solver);
    RETURN_IN_CONTEXT(solver->method.matrix->context,
                      solve_half(solver, SWEEP_FORWARD, b, x, options));
}

vesta_status vesta_solver_solve_lt(vesta_solver *solver, const double *b, double *x,
                                   const vesta_solve_options *options)
{
    VESTA_REQUIRE_POINTER(solver);
    RETURN_IN_CONTEXT(solver->method.matrix->context,
                      solve_half(solver, SWEEP_BACKWARD, b, x, options));
}
