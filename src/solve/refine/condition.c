/* The condition number, from power iteration with the matrix and with its factor. */
#include "solve/refine/power_iteration.h"

enum {
    /* After k steps from a random start, an estimate is low by about n^(1/4k) at worst. */
    POWER_STEPS = 16
};

static vesta_status estimate(vesta_solver *solver, arena *host, arena *memory, double *result)
{
    const vesta_matrix *matrix = solver->matrix;
    residual_workspace residuals = {0};
    power_iteration power = {.solver = solver, .residuals = &residuals};
    VESTA_TRY(solver_hold_vectors(solver, 1));
    VESTA_TRY(residual_analyze(&residuals, solver, host, memory));
    VESTA_TRY(residual_reserve(&residuals, memory));
    VESTA_TRY(residual_read_values(&residuals));
    VESTA_TRY(ARENA_ARRAY(memory, power.vector, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(memory, power.widened, matrix->columns));

    double norm = 0;
    double inverse_norm = 0;
    VESTA_TRY(power_iterate(&power, power_multiply, POWER_STEPS, &norm));
    VESTA_TRY(power_iterate(&power, power_divide, POWER_STEPS, &inverse_norm));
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
    arena host = {0};
    arena memory = device_arena(solver->device);
    const vesta_status status = estimate(solver, &host, &memory, result);
    arena_release(&memory);
    arena_release(&host);
    return status;
}

vesta_status vesta_solver_condition(vesta_solver *solver, double *result)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(result);
    solver = SOLVER_IN_USE(solver);
    if (!solver->family->log_pivots)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s has no factor to estimate a condition number from",
                          vesta_method_name(solver->report.method));
    VESTA_TRY(solver_check_factored(solver));
    RETURN_IN_CONTEXT(solver->matrix->context, estimate_and_release(solver, result));
}
