/*
 * The scalars of conjugate gradients for  A x = b,  which stay in device memory. r is the residual,
 * z the preconditioned residual, and p the direction.
 */
#pragma once

#include <stdint.h>

/* Iteration stops at whichever comes first. */
typedef struct stopping_rule {
    /* On the residual: sqrt(r'z) has fallen to this share of what it was. */
    double tolerance;
    /*
     * On the model  Q = x'A x / 2 - b'x:  the last iteration lowered it by less than this share of
     * the mean of all (Nash and Sofer, 1990). 0 for no such rule.
     */
    double forcing_tolerance;
    int64_t max_iterations; /* At least 1. */
} stopping_rule;

typedef enum conjugate_verdict {
    VERDICT_STARTING, /* So that zeroed memory is the first state. */
    VERDICT_RUNNING,
    VERDICT_CONVERGED,
    VERDICT_OUT_OF_ITERATIONS,
    VERDICT_INDEFINITE,
    VERDICT_NOT_FINITE
} conjugate_verdict;

typedef struct recurrence {
    double curvature;   /* p'A p, written by a reduction */
    double next_energy; /* r'z after the step along p, written by a reduction */
    double energy;      /* r'z before it */
    double first_energy;
    double model; /* -2 Q */
    int64_t iterations;
    conjugate_verdict verdict;
} recurrence;

typedef struct conjugate_vectors {
    int64_t count;
    double *solution, *residual, *direction;
    double *image; /* A p, and then z */
} conjugate_vectors;
