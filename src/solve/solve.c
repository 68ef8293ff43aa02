/* Solving with a factor. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/qr_fallback.h"
#include "solve/refine/refinement.h"

/* Exact arithmetic needs an iteration for each column at most, but rounding delays convergence. */
enum {
    ITERATIONS_PER_COLUMN = 10,
    SPARE_ITERATIONS = 100
};

static const double default_tolerance = 1e-14;

void vesta_solve_options_init(vesta_solve_options *options, size_t size)
{
    const vesta_solve_options defaults = {.count = 1, .tolerance = default_tolerance};
    versioned_init(options, size, &defaults, sizeof defaults);
}

static bool takes_residuals(const vesta_solver *self, const vesta_solve_options *options)
{
    return self->matrix->symmetry == VESTA_GENERAL &&
           options->right_side == VESTA_RIGHT_SIDE_RESIDUAL;
}

/* Replaces a leading dimension of 0 by the length. */
static vesta_status check_side(const char *name, const double *data, int64_t length, int64_t count,
                               vesta_memory memory, int64_t *leading)
{
    VESTA_REQUIRE(data || length == 0 || count == 0, "%s is NULL", name);
    VESTA_REQUIRE(*leading == 0 || *leading >= length,
                  "%s_leading, %" PRId64 ", is less than the %" PRId64 " entries of each column",
                  name, *leading, length);
    if (*leading == 0)
        *leading = length;
    if (bytes_of_doubles(size_product(*leading, count)) == INT64_MAX)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%s is larger than any memory", name);
    return check_memory(memory);
}

static vesta_status copy_columns(backend *device, int64_t length, int64_t count, double *to,
                                 int64_t to_leading, const double *from, int64_t from_leading)
{
    const copy_shape shape = {bytes_of_doubles(length), count, bytes_of_doubles(to_leading),
                              bytes_of_doubles(from_leading)};
    return device->runtime->copy(device, to, from, shape);
}

/* Stores where the kth residual vector lies on the device. */
static vesta_status load_residual(vesta_solver *self, const double *b,
                                  const vesta_solve_options *options, int64_t k,
                                  const double **residual)
{
    const double *column = b ? b + k * options->b_leading : NULL;
    const bool moves = options->b_memory == VESTA_MEMORY_HOST && self->residual;
    *residual = moves ? self->residual : column;
    return moves ? context_write(self->matrix->context, self->residual, column, VESTA_MEMORY_HOST,
                                 bytes_of_doubles(self->matrix->rows))
                 : VESTA_OK;
}

/* Leaves the right-hand sides of the normal equations, or of the symmetric system, in `given`. */
static vesta_status load_right_sides(vesta_solver *self, const double *b,
                                     const vesta_solve_options *options)
{
    const vesta_matrix *matrix = self->matrix;
    if (!takes_residuals(self, options))
        return copy_columns(self->device, matrix->columns, options->count, self->given,
                            matrix->columns, b, options->b_leading);
    for (int64_t k = 0; k < options->count; k++) {
        const double *residual = NULL;
        VESTA_TRY(load_residual(self, b, options, k, &residual));
        VESTA_TRY(matrix_multiply(matrix, true, 1, residual, 0, self->given + k * matrix->columns));
    }
    return VESTA_OK;
}

/* As solver_apply_factor(), for as many vectors as there is room for. With b, for one. */
static vesta_status apply_factor(vesta_solver *self, const double *b, vector_panel vectors)
{
    backend *device = self->device;
    const vector_panel ordered = {self->to_solving ? self->ordered : vectors.values,
                                  solving_columns(self), vectors.count};
    if (!b && self->to_solving)
        VESTA_TRY(
            device->vectors->gather(device, ordered.leading, self->to_solving, vectors, ordered));
    VESTA_TRY(b ? self->family->solve_residual(self, b, ordered.values)
                : self->family->solve(self, ordered));
    return self->from_solving ? device->vectors->gather(device, vectors.leading, self->from_solving,
                                                        ordered, vectors)
                              : VESTA_OK;
}

vesta_status solver_apply_factor(vesta_solver *self, const double *b, double *x)
{
    return apply_factor(self, b, (vector_panel){x, self->matrix->columns, 1});
}

/* This and the next leave the solutions in `given`. */
static vesta_status solve_plainly(vesta_solver *self, const double *b,
                                  const vesta_solve_options *options)
{
    const int64_t columns = self->matrix->columns;
    if (!takes_residuals(self, options) || !solver_prefers_residuals(self) || !b) {
        VESTA_TRY(load_right_sides(self, b, options));
        return apply_factor(self, NULL, (vector_panel){self->given, columns, options->count});
    }
    for (int64_t k = 0; k < options->count; k++) {
        const double *residual = NULL;
        VESTA_TRY(load_residual(self, b, options, k, &residual));
        VESTA_TRY(solver_apply_factor(self, residual, self->given + k * columns));
    }
    return VESTA_OK;
}

static vesta_status solve_with_refinement(vesta_solver *self, const double *b,
                                          const vesta_solve_options *options, bool *reached)
{
    const bool residuals = takes_residuals(self, options);
    VESTA_TRY(solver_restore_factor(self));
    if (!residuals)
        VESTA_TRY(load_right_sides(self, b, options));
    self->report.backward_error = 0;
    *reached = true;
    for (int64_t k = 0; k < options->count && *reached; k++) {
        double *x = self->given + k * self->matrix->columns;
        right_side side = {.g = residuals ? NULL : x};
        if (residuals)
            VESTA_TRY(load_residual(self, b, options, k, &side.b));
        VESTA_TRY(refinement_solve(self, side, options->refinement_tolerance, x, reached));
    }
    return VESTA_OK;
}

/* A caller who lets an iterative method stop early has asked for fewer digits. */
static bool wants_refinement(const vesta_solver *self, const vesta_solve_options *options)
{
    const bool inexact = options->tolerance > default_tolerance || options->forcing_tolerance > 0;
    return solver_refines(self) && (self->family->log_pivots || !inexact);
}

/* Refinement either reaches its goal or is discarded, so it never makes an answer worse. */
static vesta_status find_solutions(vesta_solver *self, const double *b,
                                   const vesta_solve_options *options)
{
    vesta_solver_report *report = &self->report;
    vesta_status status = VESTA_OK;
    bool reached = false;
    report->refinement_steps = 0;
    if (report->precision == VESTA_PRECISION_MIXED) {
        const bool too_many = !refinement_can_afford(self->refinement, options->count);
        if (!too_many)
            VESTA_TRY(solve_with_refinement(self, b, options, &reached));
        if (reached)
            return VESTA_OK;
        report->backward_error = NAN;
        status = solver_fall_back(self, too_many ? VESTA_FALLBACK_MANY_SOLVES
                                                 : VESTA_FALLBACK_STAGNATION);
        if (!leaves_factor(status))
            return status;
    }
    if (wants_refinement(self, options)) {
        VESTA_TRY(solve_with_refinement(self, b, options, &reached));
        if (reached)
            return status;
        self->refinement_failed = true;
    }
    report->backward_error = NAN;
    return first_failure(solve_plainly(self, b, options), status);
}

vesta_status solver_fail_not_finite(void)
{
    return VESTA_FAIL(VESTA_NOT_FINITE,
                      "the right-hand side has NaN or an infinity, or the solution overflows");
}

static void start_iterations(vesta_solver *self, const vesta_solve_options *options)
{
    const int64_t usual = SPARE_ITERATIONS + ITERATIONS_PER_COLUMN * self->report.reduced_columns;
    self->rule = (stopping_rule){options->tolerance, options->forcing_tolerance,
                                 options->max_iterations > 0 ? options->max_iterations : usual};
    self->unconverged = self->refinement_failed = false;
    self->report.iterations = 0;
    self->report.relative_residual = 0;
}

static vesta_status check_converged(const vesta_solver *self)
{
    if (self->refinement_failed && !self->unconverged)
        return VESTA_FAIL(VESTA_NOT_CONVERGED,
                          "the problem is too ill-conditioned for %s to reach %s",
                          vesta_method_name(self->report.method),
                          self->report.precision == VESTA_PRECISION_EXTRA ? "extra precision"
                                                                          : "six correct digits");
    if (!self->unconverged)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_CONVERGED,
                      "%s did not converge in %" PRId64
                      " iteration%s: the relative residual is %.2g, and the tolerance %.2g",
                      vesta_method_name(self->report.method), self->report.iterations,
                      self->report.iterations == 1 ? "" : "s", self->report.relative_residual,
                      self->rule.tolerance);
}

static vesta_status attempt(vesta_solver *self, const double *b, const vesta_solve_options *options)
{
    VESTA_TRY(solver_hold_vectors(self, options->count));
    start_iterations(self, options);
    return find_solutions(self, b, options);
}

/* Leaves the solutions with the solver in use, which QR becomes if the first one falls short. */
static vesta_status attempt_or_go_on(vesta_solver *self, const double *b,
                                     const vesta_solve_options *options)
{
    if (self->stand_in)
        return attempt(self->stand_in, b, options);
    const vesta_status status = attempt(self, b, options);
    if (status == VESTA_NOT_POSITIVE_DEFINITE || (status == VESTA_OK && self->refinement_failed))
        VESTA_TRY(qr_fallback_try(self));
    return self->stand_in ? attempt(self->stand_in, b, options) : status;
}

static vesta_status solve(vesta_solver *solver, const double *b, double *x,
                          const vesta_solve_options *options)
{
    const double start = clock_seconds();
    const vesta_status found = attempt_or_go_on(solver, b, options);
    vesta_solver *self = SOLVER_IN_USE(solver);
    backend *device = self->device;
    const int64_t columns = self->matrix->columns;
    const vector_panel given = {self->given, columns, options->count};
    if (!leaves_factor(found))
        return found;
    VESTA_TRY(
        copy_columns(device, columns, given.count, x, options->x_leading, given.values, columns));

    bool finite = false;
    VESTA_TRY(
        context_all_finite(self->matrix->context, columns * given.count, given.values, &finite));
    self->report.solve_seconds = clock_seconds() - start;
    return finite ? first_failure(found, check_converged(self)) : solver_fail_not_finite();
}

vesta_status vesta_solver_solve(vesta_solver *solver, const double *b, double *x,
                                const vesta_solve_options *options)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_IMPORT(vesta_solve_options, sides, options);
    VESTA_REQUIRE(sides.count >= 0, "the count of right-hand sides, %" PRId64 ", is negative",
                  sides.count);
    VESTA_REQUIRE(sides.right_side == VESTA_RIGHT_SIDE_RESIDUAL ||
                      sides.right_side == VESTA_RIGHT_SIDE_NORMAL,
                  "%d is not a kind of right-hand side", sides.right_side);
    VESTA_REQUIRE(sides.reserved == 0, "the solve options' reserved field is not zero");
    VESTA_REQUIRE(sides.tolerance >= 0 && sides.tolerance < 1,
                  "the tolerance, %g, is not at least 0 and below 1", sides.tolerance);
    VESTA_REQUIRE(sides.forcing_tolerance >= 0 && sides.forcing_tolerance < 1,
                  "the forcing_tolerance, %g, is not at least 0 and below 1",
                  sides.forcing_tolerance);
    VESTA_REQUIRE(sides.max_iterations >= 0, "max_iterations, %" PRId64 ", is negative",
                  sides.max_iterations);
    VESTA_REQUIRE(sides.refinement_tolerance >= 0 && sides.refinement_tolerance < 1,
                  "the refinement_tolerance, %g, is not at least 0 and below 1",
                  sides.refinement_tolerance);
    const vesta_matrix *matrix = solver->matrix;
    const int64_t b_length = takes_residuals(solver, &sides) ? matrix->rows : matrix->columns;
    VESTA_TRY(check_side("b", b, b_length, sides.count, sides.b_memory, &sides.b_leading));
    VESTA_TRY(check_side("x", x, matrix->columns, sides.count, sides.x_memory, &sides.x_leading));
    VESTA_TRY(solver_check_factored(SOLVER_IN_USE(solver)));
    if (sides.count == 0 || matrix->columns == 0)
        return VESTA_OK;
    RETURN_IN_CONTEXT(matrix->context, solve(solver, b, x, &sides));
}
