/*
 * The condition number, from power iteration with the matrix and with its factor. Kuczynski and
 * Wozniakowski bound the error in "Estimating the largest eigenvalue by the power and Lanczos
 * algorithms with a random start" (1992).
 */
#include "solve/refine/condition.h"

#include "solve/refine/power_iteration.h"

enum {
    /* After k steps from a random start, an estimate is low by about n^(1/4k) at worst. */
    POWER_STEPS = 16
};

static vesta_status estimate(linear_method *method, arena *host, arena *memory, double *result)
{
    const vesta_matrix *matrix = method->matrix;
    residual_workspace residuals = {0};
    power_iteration power = {.method = method, .residuals = &residuals};
    VESTA_TRY(method_hold_vectors(method, 1));
    VESTA_TRY(residual_analyze(&residuals, method, host, memory));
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

vesta_status condition_estimate(linear_method *method, double *result)
{
    const method_family *family = method->family;
    if (family->dependent_columns && family->dependent_columns(method, 0, NULL) > 0) {
        *result = HUGE_VAL;
        return VESTA_OK;
    }
    arena host = {0};
    arena memory = device_arena(method->device);
    const vesta_status status = estimate(method, &host, &memory, result);
    arena_release(&memory);
    arena_release(&host);
    return status;
}
