/* Calls a problem's callbacks on device arrays, through host copies if the callbacks need them. */
#pragma once

#include "matrix/matrix.h"
#include "vesta/minimize.h"

typedef struct evaluator {
    const vesta_problem *problem; /* with its parameter_count settled */
    double *residuals;            /* [rows] of the last evaluation */
    double *costs;                /* [cost_terms] */
    bool through_host;
    bool keeps_messages; /* The callbacks are the library's own, and explain their failures. */
    struct {
        double *parameters, *moved, *step, *residuals, *jacobian, *costs;
    } host;
} evaluator;

/* Takes the device arrays from an arena, which may only be counting. */
VESTA_NODISCARD vesta_status evaluator_reserve(evaluator *self, const vesta_problem *problem,
                                               arena *device);

/* Then makes the host copies, and gives the Jacobian values: zeros. */
VESTA_NODISCARD vesta_status evaluator_prepare(evaluator *self, arena *host);

/* Queues the evaluation, which leaves the cost in device memory and perhaps a new Jacobian. */
VESTA_NODISCARD vesta_status evaluator_evaluate(evaluator *self, const double *parameters,
                                                bool with_jacobian, double *cost);

VESTA_NODISCARD vesta_status evaluator_plus(evaluator *self, const double *parameters,
                                            const double *step, double *moved);
