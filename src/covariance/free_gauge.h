/* Showing that the gauge is free with the solver's own kernels, which is quick where it works. */
#pragma once

#include "covariance/factor_check.h"

/*
 * Waits, and overwrites the solver's factor. VESTA_NOT_POSITIVE_DEFINITE if it finds a way for
 * blocks to move together that changes nothing, to rounding; VESTA_OK proves nothing. `condition`
 * becomes a lower bound on that of vesta_covariance_report.
 */
VESTA_NODISCARD vesta_status look_for_free_gauge(const factor_check *workspace,
                                                 const block_ranks *ranks, double *condition);
