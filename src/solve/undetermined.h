/* Finding the blocks whose own columns are dependent; see block_survey. */
#ifndef VESTA_SOLVE_UNDETERMINED_H
#define VESTA_SOLVE_UNDETERMINED_H

#include "backend/covariance.h"
#include "solve/solver.h"

typedef struct surveyor {
    vesta_matrix *matrix;
    block_survey survey;
    int64_t square_entries;
    gram_plan *gram;    /* For a general matrix with blocks. */
    block_copy *copies; /* For a symmetric one: its diagonal cells. */
    int64_t copy_count;
} surveyor;

/* The arenas own what it allocates. */
VESTA_NODISCARD vesta_status surveyor_init(surveyor *self, const vesta_solver *solver, arena *host,
                                           arena *structure);

/* Takes the survey's results from an arena, which may only be counting. */
VESTA_NODISCARD vesta_status surveyor_reserve(surveyor *self, arena *device);

/* Queues the survey of the matrix's current values. `shift` is NULL for no damping. */
VESTA_NODISCARD vesta_status surveyor_run(surveyor *self, const double *shift);

#endif
