/* A covariance: covariance.c has its life and memory, and compute.c its values. */
#pragma once

#include "covariance/plan.h"
#include "covariance/rebased.h"
#include "solve/cholesky/cholesky.h"
#include "solve/solver.h"

struct vesta_covariance {
    vesta_solver *solver;
    linear_method *method; /* The solver's own, also while QR stands in for it. */
    vesta_context *context;
    vesta_covariance_report report;

    /* From the analysis. */
    arena host, structure;
    covariance_plan plan;
    covariance_plan mirror;   /* The same, with the arrays that the device reads in its memory. */
    front_inverter *inverter; /* NULL if no front is wanted. */
    block_ranks ranks;
    factor_check check;
    rebased_matrix rebased;
    int64_t numeric_bytes,
        right_side_bytes; /* What `numeric` and the solver's vectors will hold. */

    /* From the first use. */
    arena numeric;
    bool reserved;
    double *inverse, *overflows, *one;
    double *values; /* On their way to the host; NULL where that shares the device's memory. */
};

VESTA_NODISCARD vesta_status covariance_check_method(const linear_method *method);

/* These take the covariance's storage, and the solver's space for its right-hand sides, once. */
VESTA_NODISCARD vesta_status covariance_reserve(vesta_covariance *self);
VESTA_NODISCARD vesta_status covariance_hold_vectors(vesta_covariance *self);

/* If device memory ran out, names a budget that would do: what is held, and what is to come. */
VESTA_NODISCARD vesta_status covariance_explain_shortage(const vesta_covariance *self,
                                                         vesta_status status);
