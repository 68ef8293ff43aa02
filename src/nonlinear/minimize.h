/* The trust-region loop on any objective. vesta_minimize() and a model's solve both end up here. */
#pragma once

#include "nonlinear/objective/objective.h"

VESTA_NODISCARD vesta_status minimize_check_options(const vesta_minimize_options *options);

/* The device memory that minimize_objective() takes. */
int64_t minimize_bytes(int64_t parameter_count, int64_t columns, bool is_bounded,
                       const vesta_minimize_options *options);

/* What a summary holds before there is any result. */
vesta_minimize_summary minimize_blank_summary(void);

/*
 * Minimizes `parameters`, in device memory and in place, inside the objective's context. The
 * summary starts blank. `start` is the time at which the caller's set-up began.
 */
VESTA_NODISCARD vesta_status minimize_objective(objective *problem, objective_hints hints,
                                                const vesta_minimize_options *options,
                                                double *parameters, double start,
                                                vesta_minimize_summary *summary);

/* Completes the summary of a minimization that ended so, and gives it to a caller who wants one. */
VESTA_NODISCARD vesta_status minimize_conclude(vesta_status status, double start,
                                               vesta_minimize_summary *summary,
                                               vesta_minimize_summary *theirs);
