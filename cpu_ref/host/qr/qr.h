/* QR on the CPU: what its files share. */
#pragma once

#include "backend/qr.h"
#include "formulas/qr_input.h"
#include "host/runtime/host.h"

BEGIN_C_LINKAGE

enum {
    HOST_CHUNK_ROWS = 128 /* A strip of a chunk, and the reflectors that act on it, fill L1. */
};

vesta_status host_create_algebra(backend *owner, int64_t rows, int64_t columns,
                                 dense_algebra **created);

/* Runs one of the plan's tasks, on the calling thread. */
void host_qr_run_task(const qr_plan *plan, const qr_input *input, qr_task task);

typedef struct qr_vectors {
    double *slots;    /* [slot_count] */
    double *unknowns; /* [step_count] */
} qr_vectors;

/* As in qr_factor_operations. */
void host_qr_solve(const qr_plan *plan, const qr_input *input, qr_vectors work, qr_problem problem,
                   const double *from, double *to);

END_C_LINKAGE
