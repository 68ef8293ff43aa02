/* A contestant in the sparse benchmark. Each call returns once its work is complete. */
#pragma once

#include "common/record.h"
#include "spd_system.h"

typedef struct sparse_solver {
    const char *name;
    vesta_backend backend; /* Of the context that `open` gets. */

    /* Not timed: starts the library, and puts the values and b where the solver computes. */
    void *(*open)(const settings *chosen, vesta_context *context, const spd_system *system);
    void (*analyze)(void *state); /* Once. */
    void (*factor)(void *state);
    void (*solve)(void *state);
    double *(*solution)(void *state); /* A new host array. */
    void (*describe)(void *state);    /* Adds to the open record. */
    void (*close)(void *state);
    void (*renew)(void *state); /* Not timed: comes before each factorization. May be NULL. */
    bool needs_blocks;          /* It would only repeat another on a matrix without them. */
} sparse_solver;

extern const sparse_solver vesta_on_cuda;
extern const sparse_solver vesta_on_cpu;
extern const sparse_solver vesta_on_cuda_from_csr;
extern const sparse_solver vesta_on_cpu_from_csr;
extern const sparse_solver peer_cholmod;
extern const sparse_solver peer_cholmod_serial;
extern const sparse_solver peer_cudss;
extern const sparse_solver peer_cudss_multiblock;
extern const sparse_solver peer_cudss_general;
extern const sparse_solver peer_cudss_deep;
