/* The condition number, from power iteration with the matrix and with its factor. */
#include "base/scramble.h"
#include "base/sizes.h"
#include "solve/residual.h"

enum {
    /* After k steps from a random start, an estimate is low by about n^(1/4k) at worst. */
    POWER_STEPS = 16
};

typedef struct estimator {
    vesta_solver *solver;
    arena host, memory;
    residual_workspace residuals;
    double *start; /* in host memory */
    double *vector;
    precise_number *widened;
} estimator;

/* Also changes the sign, which no norm sees. */
static vesta_status multiply(const estimator *self)
{
    backend *device = self->solver->device;
    double largest[MEASURES];
    VESTA_TRY(device->precise->add(device, self->solver->matrix->columns, NULL, 1, self->vector,
                                   self->widened));
    return residual_compute(&self->residuals, (right_side){0}, self->widened, NULL, self->vector,
                            largest);
}

static vesta_status divide(const estimator *self)
{
    return solver_apply_factor(self->solver, NULL, self->vector);
}

/* Scales the vector to length 1, unless its length is 0 or not finite. */
static vesta_status normalize(const estimator *self, double *length)
{
    const vesta_matrix *matrix = self->solver->matrix;
    backend *device = self->solver->device;
    double squares = 0;
    VESTA_TRY(context_reduce(matrix->context, REDUCE_ABSOLUTE_MAX, matrix->columns, self->vector,
                             NULL, 1, length));
    if (!isnormal(*length))
        return VESTA_OK;
    VESTA_TRY(context_reduce(matrix->context, REDUCE_SQUARES, matrix->columns, self->vector, NULL,
                             1 / *length, &squares));
    *length *= sqrt(squares);
    return device->vectors->combine(device, matrix->columns, 1 / *length, NULL, self->vector, 0,
                                    self->vector);
}

static vesta_status largest_eigenvalue(const estimator *self,
                                       vesta_status (*apply)(const estimator *), double *value)
{
    const vesta_matrix *matrix = self->solver->matrix;
    VESTA_TRY(context_write(matrix->context, self->vector, self->start, VESTA_MEMORY_HOST,
                            bytes_of_doubles(matrix->columns)));
    /* Once ahead, which zeroes the constant columns. */
    VESTA_TRY(apply(self));
    VESTA_TRY(normalize(self, value));
    for (int step = 0; step < POWER_STEPS && isnormal(*value); step++) {
        VESTA_TRY(apply(self));
        VESTA_TRY(normalize(self, value));
    }
    return VESTA_OK;
}

static vesta_status estimate(estimator *self, double *result)
{
    const vesta_matrix *matrix = self->solver->matrix;
    VESTA_TRY(solver_hold_vectors(self->solver, 1));
    VESTA_TRY(residual_analyze(&self->residuals, self->solver, &self->host, &self->memory));
    VESTA_TRY(residual_reserve(&self->residuals, &self->memory));
    VESTA_TRY(residual_read_values(&self->residuals));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->vector, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->widened, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->start, matrix->columns));
    for (int64_t j = 0; j < matrix->columns; j++)
        self->start[j] = scramble_signed(j);

    double norm = 0;
    double inverse_norm = 0;
    VESTA_TRY(largest_eigenvalue(self, multiply, &norm));
    VESTA_TRY(largest_eigenvalue(self, divide, &inverse_norm));
    const bool squared = matrix->symmetry == VESTA_GENERAL;
    const double condition = squared ? sqrt(norm) * sqrt(inverse_norm) : norm * inverse_norm;
    *result = isnan(condition) ? HUGE_VAL : fmax(condition, 1);
    return VESTA_OK;
}

static vesta_status estimate_and_release(vesta_solver *solver, double *result)
{
    VESTA_TRY(solver_require_full_factor(solver));
    const solver_family *family = solver->family;
    if (family->dependent_columns && family->dependent_columns(solver, 0, NULL) > 0) {
        *result = HUGE_VAL;
        return VESTA_OK;
    }
    estimator self = {.solver = solver, .memory = device_arena(solver->device)};
    const vesta_status status = estimate(&self, result);
    arena_release(&self.memory);
    arena_release(&self.host);
    return status;
}

vesta_status vesta_solver_condition(vesta_solver *solver, double *result)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(result);
    if (!solver->family->log_pivots)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s has no factor to estimate a condition number from",
                          vesta_method_name(solver->report.method));
    VESTA_TRY(solver_check_factored(solver));
    RETURN_IN_CONTEXT(solver->matrix->context, estimate_and_release(solver, result));
}
