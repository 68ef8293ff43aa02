/* The covariance of a problem that no FP64 factor can serve, computed anew on the host. */
#pragma once

#include "covariance/plan.h"
#include "covariance/undetermined.h"

/*
 * Overrules the ranks, which are current, and queues the pairs of the plan, which is in host
 * memory, into `values` in device memory. With NULL for those it only factors. It keeps no memory.
 *
 * VESTA_NOT_POSITIVE_DEFINITE means that rounding the matrix's entries might make it singular.
 */
VESTA_NODISCARD vesta_status covariance_compute_in_double_double(const linear_method *method,
                                                                 block_ranks *ranks,
                                                                 const covariance_plan *plan,
                                                                 double *values, double *condition);
