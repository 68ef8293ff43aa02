/* The calls of each kind of workload. */
#pragma once

#include "workloads.h"

/* clang-format off */
#define STEP(function) {#function, function}
/* clang-format on */

/* The first step of every workload, and the second of most. */
vesta_status create_context(workload_run *run);
vesta_status create_matrix(workload_run *run);

extern const workload_step SOLVER_STEPS[];
extern const workload_step MANY_SIDES_STEPS[];
extern const workload_step UNDAMPED_STEPS[];
extern const workload_step DAMPED_AGAIN_STEPS[];
extern const workload_step NOT_FINITE_STEPS[];
extern const workload_step CONDITION_STEPS[], TRIANGLE_STEPS[];
extern const workload_step BATCH_STEPS[];
extern const workload_step COVARIANCE_STEPS[];
extern const workload_step LATE_COVARIANCE_STEPS[];
extern const workload_step MINIMIZE_STEPS[];
extern const workload_step VIEW_STEPS[];
extern const workload_step OPERATOR_STEPS[];
extern const workload_step BUFFER_STEPS[];
