/* Solving with a factor. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/solver.h"

/* Exact arithmetic needs an iteration for each column at most, but rounding delays convergence. */
enum {
    ITERATIONS_PER_COLUMN = 10,
    SPARE_ITERATIONS = 100
};

void vesta_solve_options_init(vesta_solve_options *options, size_t size)
{
    const vesta_solve_options defaults = {.count = 1, .tolerance = 1e-14};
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

/* Leaves the solutions in `ordered`. */
static vesta_status solve_in_order(vesta_solver *self, const double *b,
                                   const vesta_solve_options *options, vector_panel given,
                                   vector_panel ordered)
{
    if (takes_residuals(self, options) && solver_prefers_residuals(self)) {
        for (int64_t k = 0; k < options->count; k++) {
            const double *residual = NULL;
            VESTA_TRY(load_residual(self, b, options, k, &residual));
            VESTA_TRY(
                self->family->solve_residual(self, residual, ordered.values + k * ordered.leading));
        }
        return VESTA_OK;
    }
    VESTA_TRY(load_right_sides(self, b, options));
    if (self->to_solving)
        VESTA_TRY(self->device->vectors->gather(self->device, ordered.leading, self->to_solving,
                                                given, ordered));
    return self->family->solve(self, ordered);
}

vesta_status solver_fail_not_finite(void)
{
    return VESTA_FAIL(VESTA_NOT_FINITE,
                      "the right-hand side has NaN or an infinity, or the solution overflows");
}

static void start_iterations(vesta_solver *self, const vesta_solve_options *options)
{
    const int64_t usual = SPARE_ITERATIONS + ITERATIONS_PER_COLUMN * self->report.reduced_columns;
    self->rule = (stopping_rule){options->tolerance, options->model_tolerance,
                                 options->max_iterations > 0 ? options->max_iterations : usual};
    self->unconverged = false;
    self->report.iterations = 0;
    self->report.relative_residual = 0;
}

static vesta_status check_converged(const vesta_solver *self)
{
    if (!self->unconverged)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_CONVERGED,
                      "%s did not converge in %" PRId64
                      " iteration%s: the relative residual is %.2g, and the tolerance %.2g",
                      vesta_method_name(self->report.method), self->report.iterations,
                      self->report.iterations == 1 ? "" : "s", self->report.relative_residual,
                      self->rule.tolerance);
}

static vesta_status solve(vesta_solver *self, const double *b, double *x,
                          const vesta_solve_options *options)
{
    const double start = clock_seconds();
    backend *device = self->device;
    const int64_t columns = self->matrix->columns;
    VESTA_TRY(solver_hold_vectors(self, options->count));
    const vector_panel given = {self->given, columns, options->count};
    const vector_panel ordered = {self->ordered, solving_columns(self), options->count};

    start_iterations(self, options);
    VESTA_TRY(solve_in_order(self, b, options, given, ordered));
    if (self->from_solving)
        VESTA_TRY(device->vectors->gather(device, columns, self->from_solving, ordered, given));
    VESTA_TRY(
        copy_columns(device, columns, given.count, x, options->x_leading, given.values, columns));

    bool finite = false;
    VESTA_TRY(
        context_all_finite(self->matrix->context, columns * given.count, given.values, &finite));
    self->report.solve_seconds = clock_seconds() - start;
    return finite ? check_converged(self) : solver_fail_not_finite();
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
    VESTA_REQUIRE(sides.model_tolerance >= 0 && sides.model_tolerance < 1,
                  "the model_tolerance, %g, is not at least 0 and below 1", sides.model_tolerance);
    VESTA_REQUIRE(sides.max_iterations >= 0, "max_iterations, %" PRId64 ", is negative",
                  sides.max_iterations);
    const vesta_matrix *matrix = solver->matrix;
    const int64_t b_length = takes_residuals(solver, &sides) ? matrix->rows : matrix->columns;
    VESTA_TRY(check_side("b", b, b_length, sides.count, sides.b_memory, &sides.b_leading));
    VESTA_TRY(check_side("x", x, matrix->columns, sides.count, sides.x_memory, &sides.x_leading));
    VESTA_TRY(solver_check_factored(solver));
    if (sides.count == 0 || matrix->columns == 0)
        return VESTA_OK;
    RETURN_IN_CONTEXT(matrix->context, solve(solver, b, x, &sides));
}
