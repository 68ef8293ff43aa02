/* Sparse QR: runs a plan's tasks on a team of threads. */
#include "host/common/panels.h"
#include "qr.h"

#include <stdlib.h>
#include <string.h>

enum {
    CLEARED_AT_ONCE = 1 << 20, /* Bytes. */
    /* A front with up to this many entries in its stack stays in one core's cache. */
    SMALL_FRONT_ENTRIES = 1 << 15
};

typedef struct sparse_qr {
    qr_factor base;
    backend *device;
    const block_matrix *matrix;
    const qr_plan *plan;
    qr_input input;
    qr_vectors vectors;
    growing_workspace many_vectors;
} sparse_qr;

static void destroy(qr_factor *base)
{
    workspace_release(&((sparse_qr *)base)->many_vectors);
    free(base);
}

static size_t entry_bytes(const sparse_qr *self)
{
    return self->input.single ? sizeof(float) : sizeof(double);
}

static vesta_status reserve(qr_factor *base, arena *device)
{
    sparse_qr *self = (sparse_qr *)base;
    const qr_plan *plan = self->plan;
    VESTA_TRY(arena_allocate(device, plan->entries, entry_bytes(self), &self->input.storage));
    VESTA_TRY(ARENA_ARRAY(device, self->input.weights, plan->step_count));
    VESTA_TRY(ARENA_ARRAY(device, self->vectors.slots, plan->slot_count));
    return ARENA_ARRAY(device, self->vectors.unknowns, plan->step_count);
}

/* Called by each thread of the team. */
static void load(const sparse_qr *self, const qr_request *request, const double *squares)
{
    const qr_plan *plan = self->plan;
    const int64_t bytes = plan->entries * (int64_t)entry_bytes(self);
#pragma omp for
    for (int64_t done = 0; done < bytes; done += CLEARED_AT_ONCE)
        memset((char *)self->input.storage + done, 0,
               (size_t)smaller(CLEARED_AT_ONCE, bytes - done));
#pragma omp for
    for (int32_t column = 0; column < plan->step_count; column++)
        qr_load_column(plan, &self->input, request, squares, column);
#pragma omp for nowait
    for (int32_t k = 0; k < plan->piece_entry_count; k++)
        qr_load_piece_entry(plan, &self->input, k);
#pragma omp for
    for (int32_t row = 0; row < plan->rows; row++)
        qr_load_row(plan, &self->input, row, 0, 1);
}

static void run_front(const sparse_qr *self, const qr_front *owner)
{
    for (int32_t chunk = owner->first_chunk; chunk < owner->first_chunk + owner->chunks; chunk++)
        for (int32_t strip = self->plan->chunks[chunk].first_strip;
             strip < qr_strips(owner->columns); strip++)
            host_qr_run_task(self->plan, &self->input, (qr_task){chunk, strip});
}

/* Called by each thread of the team. The first task of a small front does all of it. */
static void run_waves(const sparse_qr *self)
{
    const qr_plan *plan = self->plan;
    for (int32_t wave = 0; wave < plan->waves; wave++) {
#pragma omp for schedule(dynamic)
        for (int32_t k = plan->wave_starts[wave]; k < plan->wave_starts[wave + 1]; k++) {
            const qr_task task = plan->tasks[k];
            const qr_front *owner = &plan->fronts[plan->chunks[task.chunk].front];
            if ((int64_t)owner->chunks * HOST_CHUNK_ROWS * owner->columns > SMALL_FRONT_ENTRIES)
                host_qr_run_task(plan, &self->input, task);
            else if (task.chunk == owner->first_chunk && task.strip == 0)
                run_front(self, owner);
        }
    }
}

static vesta_status factor(qr_factor *base, const qr_request *request, qr_findings findings)
{
    sparse_qr *self = (sparse_qr *)base;
    const qr_plan *plan = self->plan;
    const int threads = host_threads(self->device, plan->entries);
    double *squares = self->vectors.unknowns;
    self->input.matrix = *self->matrix;
    VESTA_TRY(self->device->matrices->block_diagonal(self->device, self->matrix, squares));
#pragma omp parallel num_threads(threads)
    {
        load(self, request, squares);
        if (threads > 1)
            run_waves(self);
        else
            for (int32_t index = 0; index < plan->front_count; index++)
                run_front(self, &plan->fronts[index]);
#pragma omp for
        for (int32_t column = 0; column < plan->columns; column++)
            qr_judge_column(plan, &self->input, &findings, column);
    }
    return VESTA_OK;
}

static vesta_status solve(qr_factor *base, qr_problem problem, const double *from, double *to)
{
    sparse_qr *self = (sparse_qr *)base;
    self->input.scaled = problem == QR_SCALED_NORMAL;
    qr_job job = {self->plan, &self->input, problem, {(double *)from, 0, 1}, {.count = 1}};
    job.to.values = to;
    host_qr_solve(&job, self->vectors);
    return VESTA_OK;
}

static vesta_status solve_panel(qr_factor *base, qr_problem problem, vector_panel from,
                                vesta_memory memory, vector_panel to)
{
    (void)memory;
    sparse_qr *self = (sparse_qr *)base;
    const qr_plan *plan = self->plan;
    self->input.scaled = problem == QR_SCALED_NORMAL;
    const qr_job job = {plan, &self->input, problem, from, to};
    const panel_work work = {from.count, (int64_t)plan->slot_count + plan->step_count, PANEL_LANES,
                             host_qr_solve_panel, &job};
    const int threads = host_threads(self->device, size_product(plan->entries, from.count));
    return host_solve_panels(&work, threads, &self->many_vectors);
}

static void set_precision(qr_factor *base, vesta_precision precision)
{
    ((sparse_qr *)base)->input.single = precision == VESTA_PRECISION_SINGLE;
}

static vesta_status create_sparse(backend *owner, const block_matrix *matrix, const qr_plan *plan,
                                  vesta_precision precision, qr_factor **created)
{
    static const qr_factor_operations operations = {destroy,       reserve, factor,     solve,
                                                    set_precision, NULL,    solve_panel};
    sparse_qr *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *self =
        (sparse_qr){.base = {&operations, plan->nonzeros, plan->flops, .drops_only_suspects = true},
                    .device = owner,
                    .matrix = matrix,
                    .plan = plan,
                    .many_vectors.memory = device_arena(owner),
                    .input.single = precision == VESTA_PRECISION_SINGLE};
    *created = &self->base;
    return VESTA_OK;
}

const qr_operations host_qr_operations = {host_create_algebra, create_sparse, HOST_CHUNK_ROWS};
