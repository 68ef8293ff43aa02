/* Factoring, and what the factor tells by itself. */
#include "base/clock.h"
#include "base/versioned.h"
#include "solve/refine/condition.h"
#include "solve/solver.h"

#include <math.h>

void vesta_damping_init(vesta_damping *damping, size_t size)
{
    versioned_init(damping, size, NULL, 0);
}

static vesta_status check_coefficient(double value, const char *name)
{
    if (!isfinite(value))
        return VESTA_FAIL(VESTA_NOT_FINITE, "the damping's %s is not finite", name);
    VESTA_REQUIRE(value >= 0, "the damping's %s is negative", name);
    return VESTA_OK;
}

vesta_status solver_try_qr(vesta_solver *self, vesta_status failure)
{
    const bool numerical = failure == VESTA_NOT_POSITIVE_DEFINITE || failure == VESTA_NOT_FINITE ||
                           failure == VESTA_NOT_CONVERGED;
    if (!numerical || !self->qr || self->method.shift || self->in_use != &self->refiner)
        return failure;
    bool factored = false;
    VESTA_TRY(qr_fallback_factor(self->qr, &factored));
    if (!factored)
        return failure;
    self->in_use = &self->qr->refiner;
    self->has_covariance = true;
    return VESTA_OK;
}

/* AUTO fails alike on every singular matrix, whichever method it took. */
static vesta_status refuse_deficient(vesta_solver *self)
{
    int64_t column = -1;
    self->method.family->dependent_columns(&self->method, 1, &column);
    self->refiner.factored = false;
    return method_fail_at(&self->method, column, ", which depends on the others");
}

static vesta_status factor(vesta_solver *self, const vesta_damping *damping, shift_filter filter)
{
    const double start = clock_seconds();
    const bool checks = !filter.apply && !self->method.use.judges_results;
    self->in_use = &self->refiner;
    self->has_covariance = false;
    VESTA_TRY(refiner_start_factor(&self->refiner, damping));
    const double *shift = self->method.shift;
    if (filter.apply)
        VESTA_TRY(filter.apply(filter.data, &shift));
    if (shift != self->method.shift)
        VESTA_TRY(method_replace_shift(&self->method, shift));
    vesta_status status = refiner_factor(&self->refiner, checks);
    if (status == VESTA_RANK_DEFICIENT && self->choice.cholesky_options)
        status = refuse_deficient(self);
    if (checks)
        status = solver_try_qr(self, status);
    self->factor_seconds = clock_seconds() - start;
    return status;
}

vesta_status solver_factor(vesta_solver *solver, const vesta_damping *damping, shift_filter filter)
{
    VESTA_IMPORT(vesta_damping, terms, damping);
    VESTA_TRY(check_coefficient(terms.alpha, "alpha"));
    VESTA_TRY(check_coefficient(terms.beta, "beta"));
    VESTA_TRY(check_memory(terms.memory));
    VESTA_REQUIRE(terms.reserved == 0, "the damping's reserved field is not zero");
    if (!solver->method.matrix->values && solver->method.matrix->value_count > 0)
        return VESTA_FAIL(VESTA_INVALID_STATE,
                          "the matrix has no values: call vesta_matrix_set_values first");
    RETURN_IN_CONTEXT(solver->method.matrix->context, factor(solver, &terms, filter));
}

vesta_status vesta_solver_factor(vesta_solver *solver, const vesta_damping *damping)
{
    VESTA_REQUIRE_POINTER(solver);
    return solver_factor(solver, damping, (shift_filter){0});
}

vesta_status solver_ready_factor(vesta_solver *self)
{
    refiner *used = self->in_use;
    /* A covariance that needed more digits than Cholesky has may have left no factor. */
    const bool broke_down =
        self->has_covariance && !used->factored && used->revision == self->method.matrix->revision;
    if (broke_down)
        return solver_try_qr(
            self,
            VESTA_FAIL(VESTA_NOT_POSITIVE_DEFINITE,
                       "the matrix is too ill-conditioned to solve with its Cholesky factor"));
    VESTA_TRY(refiner_require_factor(used));
    if (used->checks || self->method.use.judges_results)
        return VESTA_OK;
    return solver_try_qr(self, refiner_check(used));
}

vesta_status solver_ready_unrefined_factor(vesta_solver *self)
{
    VESTA_TRY(solver_ready_factor(self));
    VESTA_TRY(refiner_require_double(self->in_use));
    return refiner_check_indefinite(self->in_use, HUGE_VAL);
}

static vesta_status log_determinant(linear_method *method, double *result)
{
    VESTA_TRY(method_hold_vectors(method, 1));
    VESTA_TRY(method->family->log_pivots(method, method->ordered));
    VESTA_TRY(context_reduce(method->matrix->context, REDUCE_SUM, solving_columns(method),
                             method->ordered, NULL, 1, result));
    *result *= 2;
    return VESTA_OK;
}

static vesta_status read_factor(vesta_solver *self, const char *purpose,
                                vesta_status (*read)(linear_method *, double *), double *result)
{
    if (!method_is_direct(&self->method))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s has no factor to %s from",
                          vesta_method_name(self->method.kind), purpose);
    VESTA_TRY(solver_ready_unrefined_factor(self));
    return read(self->in_use->method, result);
}

vesta_status vesta_solver_log_determinant(vesta_solver *solver, double *result)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(result);
    RETURN_IN_CONTEXT(solver->method.matrix->context,
                      read_factor(solver, "take a determinant", log_determinant, result));
}

vesta_status vesta_solver_condition(vesta_solver *solver, double *result)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(result);
    RETURN_IN_CONTEXT(
        solver->method.matrix->context,
        read_factor(solver, "estimate a condition number", condition_estimate, result));
}

vesta_status vesta_solver_dependent_columns(const vesta_solver *solver, int64_t capacity,
                                            int64_t *columns, int64_t *count)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(count);
    VESTA_REQUIRE(capacity >= 0, "the capacity, %" PRId64 ", is negative", capacity);
    if (capacity > 0)
        VESTA_REQUIRE_POINTER(columns);
    const linear_method *method = solver->in_use->method;
    if (!method->family->dependent_columns)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s does not find the rank, as QR does",
                          vesta_method_name(method->kind));
    VESTA_TRY(refiner_require_factor(solver->in_use));
    *count = method->family->dependent_columns(method, capacity, columns);
    return VESTA_OK;
}
