/* The system that `vesta solve` reads, and its solution by any one method. */
#pragma once

#include "accuracy.h"
#include "job.h"

typedef struct linear_system {
    job work;
    const char *reason; /* For a method that the tool chose, and not the library; else NULL. */
    market_matrix a;
    bool symmetric; /* It stays so after QR has given `a` both triangles. */
    market_matrix b;
    double *x;
    vesta_matrix *matrix;
    vesta_solver *solver;
    int64_t rank;       /* -1 unless QR has found it. */
    bool rank_in_doubt; /* A finer tolerance gives a higher one. */
    accuracy accuracy;
    double condition;
} linear_system;

/* Reads A and B, and allocates x. */
VESTA_NODISCARD vesta_status linear_system_read(linear_system *self);

/* Replaces any earlier solver, factors and solves. A deficient rank is no failure. */
VESTA_NODISCARD vesta_status linear_system_solve(linear_system *self, vesta_method method,
                                                 const char *reason);

VESTA_NODISCARD vesta_status linear_system_estimate_condition(linear_system *self);
