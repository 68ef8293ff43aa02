/* Damping and factoring, and explaining a failure. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/qr_fallback.h"
#include "solve/refine/refinement.h"
#include "solve/refine/singularity.h"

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

static void release_storage(vesta_solver *self)
{
    arena_release(&self->factor_memory);
    arena_release(&self->numeric);
    self->reserved = self->displaced = self->factored = false;
}

static vesta_status reserve_factor_anew(vesta_solver *self)
{
    arena_release(&self->factor_memory);
    return self->family->reserve(self, &self->factor_memory);
}

/* Names a budget that would do: what the context holds, such as the matrix, and what is to come. */
static vesta_status explain_shortage(const vesta_solver *self, vesta_status status,
                                     const char *subject, int64_t to_come)
{
    return VESTA_FAIL(status, "%s needs %" PRId64 " bytes in all: %s", subject,
                      self->device->memory.bytes + to_come, vesta_error_message());
}

static vesta_status reserve_once(vesta_solver *self)
{
    if (self->displaced)
        release_storage(self);
    vesta_status status =
        self->reserved ? VESTA_OK : solver_reserve(self, &self->numeric, &self->factor_memory);
    if (status == VESTA_OK)
        status = solver_hold_vectors(self, 1);
    self->reserved = status == VESTA_OK;
    if (self->reserved)
        return VESTA_OK;
    release_storage(self);
    arena_release(&self->vectors);
    self->capacity = 0;
    int64_t to_come = 0;
    VESTA_TRY(solver_count_storage(self, &to_come));
    return explain_shortage(self, status, vesta_method_name(self->report.method), to_come);
}

/* Stores NULL for no damping. */
static vesta_status square_damping(vesta_solver *self, const vesta_damping *damping,
                                   const double **shift)
{
    *shift = NULL;
    if (!damping->vector && damping->alpha == 0 && damping->beta == 0)
        return VESTA_OK;
    const int64_t columns = self->matrix->columns;
    damping_terms terms = {damping->vector, NULL, damping->alpha, damping->beta};
    if (damping->vector && damping->memory == VESTA_MEMORY_HOST) {
        VESTA_TRY(context_write(self->matrix->context, self->shift, damping->vector,
                                VESTA_MEMORY_HOST, bytes_of_doubles(columns)));
        terms.vector = self->shift;
    }
    if (damping->alpha != 0) {
        VESTA_TRY(matrix_diagonal(self->matrix, self->given));
        terms.diagonal = self->given;
    }
    *shift = self->shift;
    return self->device->vectors->damping_shift(self->device, columns, terms, self->shift);
}

/* Finite entries can have squares that are not. Overwrites `given`. */
static vesta_status check_normal_diagonal(vesta_solver *self)
{
    double largest = 0;
    VESTA_TRY(matrix_diagonal(self->matrix, self->given));
    VESTA_TRY(context_reduce(self->matrix->context, REDUCE_ABSOLUTE_MAX, self->matrix->columns,
                             self->given, NULL, 1, &largest));
    if (isfinite(largest))
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_FINITE, "the normal equations overflow: the squared norm of a "
                                        "column is infinite, so scale the matrix down");
}

static vesta_status fail_not_definite(vesta_solver *self, int64_t column, const char *detail)
{
    self->report.failed_column = column;
    self->report.failed_block = matrix_block_of(self->matrix, column);
    return VESTA_FAIL(VESTA_NOT_POSITIVE_DEFINITE,
                      "%s not positive definite at column %" PRId64 ", in block %" PRId64 "%s",
                      self->matrix->symmetry == VESTA_GENERAL ? "the normal equations are"
                                                              : "the matrix is",
                      column, self->report.failed_block, detail);
}

/* Input that is not finite always spoils some pivot, so it is only looked for after a failure. */
static vesta_status explain_failure(vesta_solver *self, const double *shift, int64_t solving_column)
{
    const int64_t column = solver_column_of(self, solving_column);
    const vesta_status otherwise = fail_not_definite(self, column, "");
    VESTA_TRY(matrix_check_finite(self->matrix));
    double damping = 0;
    if (shift)
        VESTA_TRY(
            self->device->runtime->fetch(self->device, &damping, shift + column, sizeof damping));
    if (self->matrix->symmetry == VESTA_GENERAL)
        VESTA_TRY(check_normal_diagonal(self));
    if (!isfinite(damping))
        return VESTA_FAIL(VESTA_NOT_FINITE,
                          "the damping of column %" PRId64 " is NaN, or its square is infinite",
                          column);
    return otherwise;
}

/* What EXTRA reaches is exact however ill-conditioned the matrix, so it gets the last word. */
static vesta_status refuse_if_singular(vesta_solver *self)
{
    bool possible = false;
    int64_t column = -1;
    bool solvable = false;
    VESTA_TRY(singularity_is_possible(self, &possible));
    if (possible && self->report.precision != VESTA_PRECISION_MIXED)
        VESTA_TRY(singularity_find(self, &column));
    if (column >= 0 && self->report.precision == VESTA_PRECISION_EXTRA)
        VESTA_TRY(refinement_solves_probe(self, &solvable));
    if (column < 0 || solvable)
        return VESTA_OK;
    return fail_not_definite(self, column, ", which depends on the others to working precision");
}

static vesta_status factor_and_prepare(vesta_solver *self, const double *shift, int64_t *failed)
{
    const vesta_status status = self->family->factor(self, shift, failed);
    if (leaves_factor(status) && *failed < 0 && solver_refines(self))
        VESTA_TRY(refinement_prepare(self));
    return status;
}

static vesta_status factor_and_explain(vesta_solver *self, const double *shift)
{
    int64_t failed = self->report.rank = -1;
    vesta_status status = singularity_send_probe_along(self);
    if (status == VESTA_OK)
        status = factor_and_prepare(self, shift, &failed);
    if (leaves_factor(status) && failed >= 0)
        status = explain_failure(self, shift, failed);
    else if (status == VESTA_OK)
        status = refuse_if_singular(self);
    self->probe_goes_along = false;
    return status;
}

static vesta_status factor_in_double(vesta_solver *self)
{
    VESTA_TRY(self->family->set_precision(self, VESTA_PRECISION_DOUBLE));
    const vesta_status status = reserve_factor_anew(self);
    if (status == VESTA_OK)
        return factor_and_explain(self, self->given_shift);
    arena_release(&self->factor_memory);
    arena counter = {.ledger = &self->device->memory, .counts_only = true};
    VESTA_TRY(self->family->reserve(self, &counter));
    return explain_shortage(self, status, "falling back to double precision", counter.bytes);
}

/* Where FP64 fails too, FP32 was not to blame, and the next matrix may suit it. */
vesta_status solver_fall_back(vesta_solver *self, vesta_fallback reason)
{
    self->report.precision = VESTA_PRECISION_DOUBLE;
    const vesta_status status = factor_in_double(self);
    self->displaced = !leaves_factor(status);
    if (!self->displaced) {
        self->report.fallback = reason;
        return status;
    }
    self->report.precision = VESTA_PRECISION_MIXED;
    self->factored &= status != VESTA_NOT_POSITIVE_DEFINITE && status != VESTA_NOT_FINITE;
    arena_release(&self->factor_memory);
    return first_failure(status, self->family->set_precision(self, VESTA_PRECISION_SINGLE));
}

vesta_status solver_restore_factor(vesta_solver *self)
{
    if (!self->displaced)
        return VESTA_OK;
    VESTA_TRY(reserve_factor_anew(self));
    VESTA_TRY(factor_and_explain(self, self->given_shift));
    self->displaced = false;
    return VESTA_OK;
}

vesta_status solver_require_full_factor(vesta_solver *self)
{
    if (self->report.precision != VESTA_PRECISION_MIXED)
        return VESTA_OK;
    if (!self->factored || self->revision != self->matrix->revision) {
        release_storage(self);
        self->report.precision = VESTA_PRECISION_DOUBLE;
        self->report.fallback = VESTA_FALLBACK_FACTOR_NEEDED;
        return self->family->set_precision(self, VESTA_PRECISION_DOUBLE);
    }
    const vesta_status status = solver_fall_back(self, VESTA_FALLBACK_FACTOR_NEEDED);
    return leaves_factor(status) ? VESTA_OK : status;
}

/* Only FP64 may call a matrix indefinite, singular, deficient or out of range. */
static vesta_status factor_in_single_or_fall_back(vesta_solver *self)
{
    int64_t failed = -1;
    const vesta_status status = factor_and_prepare(self, self->given_shift, &failed);
    if (failed >= 0 || status == VESTA_RANK_DEFICIENT || status == VESTA_NOT_FINITE)
        return solver_fall_back(self, VESTA_FALLBACK_BREAKDOWN);
    VESTA_TRY(status);
    bool possible = false;
    bool solvable = true;
    VESTA_TRY(singularity_is_possible(self, &possible));
    if (possible)
        VESTA_TRY(refinement_solves_probe(self, &solvable));
    return solvable ? VESTA_OK : solver_fall_back(self, VESTA_FALLBACK_STAGNATION);
}

/* See `condition_bound`. Only Cholesky needs to know more of a damping than that there is one. */
static double bound_condition(const vesta_solver *self, const vesta_damping *damping)
{
    if (!self->given_shift)
        return HUGE_VAL;
    if (!self->family->inverse_form)
        return 0;
    return damping->alpha * HARMLESS_CONDITION >= 1 ? 1 / damping->alpha : NAN;
}

static vesta_status factor(vesta_solver *self, const vesta_damping *damping, shift_filter filter,
                           bool checks)
{
    const double start = clock_seconds();
    self->factored = self->has_covariance = self->unconverged = false;
    self->stand_in = NULL;
    self->report.failed_column = self->report.failed_block = self->report.rank = -1;
    VESTA_TRY(reserve_once(self));
    const double *shift = NULL;
    VESTA_TRY(square_damping(self, damping, &shift));
    self->given_shift = shift;
    if (filter.apply)
        VESTA_TRY(filter.apply(filter.data, &shift));
    self->condition_bound = checks ? bound_condition(self, damping) : 0;
    if (self->refinement)
        self->refinement->steps_taken = 0;
    const vesta_status status = self->report.precision == VESTA_PRECISION_MIXED
                                    ? factor_in_single_or_fall_back(self)
                                    : factor_and_explain(self, shift);
    self->factored = leaves_factor(status);
    self->revision = self->matrix->revision;
    if (checks && (status == VESTA_NOT_POSITIVE_DEFINITE || status == VESTA_NOT_FINITE))
        VESTA_TRY(qr_fallback_try(self));
    self->has_covariance = self->stand_in != NULL;
    SOLVER_IN_USE(self)->report.factor_seconds = clock_seconds() - start;
    return self->stand_in ? VESTA_OK : status;
}

static vesta_status check_and_factor(vesta_solver *solver, const vesta_damping *damping,
                                     shift_filter filter, bool checks)
{
    VESTA_IMPORT(vesta_damping, terms, damping);
    VESTA_TRY(check_coefficient(terms.alpha, "alpha"));
    VESTA_TRY(check_coefficient(terms.beta, "beta"));
    VESTA_TRY(check_memory(terms.memory));
    VESTA_REQUIRE(terms.reserved == 0, "the damping's reserved field is not zero");
    if (!solver->matrix->values && solver->matrix->value_count > 0)
        return VESTA_FAIL(VESTA_INVALID_STATE,
                          "the matrix has no values: call vesta_matrix_set_values first");
    RETURN_IN_CONTEXT(solver->matrix->context, factor(solver, &terms, filter, checks));
}

vesta_status solver_factor(vesta_solver *solver, const vesta_damping *damping, shift_filter filter)
{
    return check_and_factor(solver, damping, filter, false);
}

vesta_status vesta_solver_factor(vesta_solver *solver, const vesta_damping *damping)
{
    VESTA_REQUIRE_POINTER(solver);
    return check_and_factor(solver, damping, (shift_filter){0}, !solver->use.judges_results);
}

vesta_status solver_check_factored(const vesta_solver *self)
{
    if (!self->factored)
        return VESTA_FAIL(VESTA_INVALID_STATE,
                          "there is no factor: vesta_solver_factor must succeed first");
    if (self->revision != self->matrix->revision)
        return VESTA_FAIL(VESTA_INVALID_STATE,
                          "the matrix has new values: call vesta_solver_factor again");
    return VESTA_OK;
}

static vesta_status log_determinant(vesta_solver *self, double *result)
{
    VESTA_TRY(solver_require_full_factor(self));
    VESTA_TRY(solver_hold_vectors(self, 1));
    VESTA_TRY(self->family->log_pivots(self, self->ordered));
    VESTA_TRY(context_reduce(self->matrix->context, REDUCE_SUM, solving_columns(self),
                             self->ordered, NULL, 1, result));
    *result *= 2;
    return VESTA_OK;
}

vesta_status vesta_solver_log_determinant(vesta_solver *solver, double *result)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(result);
    solver = SOLVER_IN_USE(solver);
    if (!solver->family->log_pivots)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s has no factor to take a determinant from",
                          vesta_method_name(solver->report.method));
    VESTA_TRY(solver_check_factored(solver));
    RETURN_IN_CONTEXT(solver->matrix->context, log_determinant(solver, result));
}

vesta_status vesta_solver_dependent_columns(const vesta_solver *solver, int64_t capacity,
                                            int64_t *columns, int64_t *count)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(count);
    VESTA_REQUIRE(capacity >= 0, "the capacity, %" PRId64 ", is negative", capacity);
    if (capacity > 0)
        VESTA_REQUIRE_POINTER(columns);
    solver = SOLVER_IN_USE(solver);
    if (!solver->family->dependent_columns)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s does not find the rank, as QR does",
                          vesta_method_name(solver->report.method));
    VESTA_TRY(solver_check_factored(solver));
    *count = solver->family->dependent_columns(solver, capacity, columns);
    return VESTA_OK;
}
