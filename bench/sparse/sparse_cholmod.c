/* CHOLMOD as it comes: it chooses its ordering, and between its simplicial and supernodal codes. */
#include "sparse_solver.h"

#include <cholmod.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct cholmod_run {
    int threads;       /* Those of the run, to restore. */
    int active_levels; /* Likewise. */
    cholmod_common common;
    cholmod_sparse matrix;
    cholmod_dense b;
    cholmod_factor *factor;
    cholmod_dense *x;
    cholmod_dense *workspaces[2];
} cholmod_run;

static void require_cholmod(const cholmod_run *self)
{
    if (self->common.status != CHOLMOD_OK)
        fail("CHOLMOD's status is %d", self->common.status);
}

static void *open_run(const settings *chosen, vesta_context *context, const spd_system *system)
{
    (void)context;
    cholmod_run *self = allocate(1, sizeof *self);
    self->threads = chosen->threads;
    self->active_levels = omp_get_max_active_levels();
    cholmod_start(&self->common);
    self->common.print = 0;
    self->matrix = (cholmod_sparse){.nrow = system->order,
                                    .ncol = system->order,
                                    .nzmax = system->entries,
                                    .p = system->row_starts,
                                    .i = system->column_indices,
                                    .x = system->values,
                                    .stype = 1,
                                    .itype = CHOLMOD_INT,
                                    .xtype = CHOLMOD_REAL,
                                    .dtype = CHOLMOD_DOUBLE,
                                    .sorted = 1,
                                    .packed = 1};
    self->b = (cholmod_dense){.nrow = system->order,
                              .ncol = 1,
                              .nzmax = system->order,
                              .d = system->order,
                              .x = system->b,
                              .xtype = CHOLMOD_REAL,
                              .dtype = CHOLMOD_DOUBLE};
    return self;
}

/*
 * CHOLMOD's own loops ask for four threads whatever the setting, which on small fronts can cost
 * more than all the arithmetic. Only forbidding parallel regions stops that.
 */
static void *open_serial_run(const settings *chosen, vesta_context *context,
                             const spd_system *system)
{
    void *run = open_run(chosen, context, system);
    use_host_threads(1);
    omp_set_max_active_levels(0);
    return run;
}

static void analyze(void *state)
{
    cholmod_run *self = state;
    self->factor = cholmod_analyze(&self->matrix, &self->common);
    require_cholmod(self);
}

static void factor(void *state)
{
    cholmod_run *self = state;
    cholmod_factorize(&self->matrix, self->factor, &self->common);
    require_cholmod(self);
}

static void solve(void *state)
{
    cholmod_run *self = state;
    cholmod_solve2(CHOLMOD_A, self->factor, &self->b, NULL, &self->x, NULL, &self->workspaces[0],
                   &self->workspaces[1], &self->common);
    require_cholmod(self);
}

static double *solution(void *state)
{
    const cholmod_run *self = state;
    const size_t order = self->b.nrow;
    return memcpy(allocate((int64_t)order, sizeof(double)), self->x->x, order * sizeof(double));
}

static void describe(void *state)
{
    const cholmod_run *self = state;
    int parts[3];
    char version[64];
    cholmod_version(parts);
    (void)snprintf(version, sizeof version, "%d.%d.%d", parts[0], parts[1], parts[2]);
    record_text("version", version);
    record_count("factor_nonzeros", (int64_t)self->common.lnz);
    record_number("factor_flops", self->common.fl);
}

static void close_run(void *state)
{
    cholmod_run *self = state;
    cholmod_free_factor(&self->factor, &self->common);
    cholmod_free_dense(&self->x, &self->common);
    cholmod_free_dense(&self->workspaces[0], &self->common);
    cholmod_free_dense(&self->workspaces[1], &self->common);
    cholmod_finish(&self->common);
    omp_set_max_active_levels(self->active_levels);
    use_host_threads(self->threads);
    free(self);
}

const sparse_solver peer_cholmod = {
    "cholmod", VESTA_BACKEND_CPU, open_run, analyze,           factor,
    solve,     solution,          describe, .close = close_run};
const sparse_solver peer_cholmod_serial = {
    "cholmod-serial", VESTA_BACKEND_CPU, open_serial_run,   analyze, factor, solve,
    solution,         describe,          .close = close_run};
