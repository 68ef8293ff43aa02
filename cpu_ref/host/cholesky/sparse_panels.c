/* Supernodal forward and back substitution for many vectors, in place in a panel's workspace. */
#include "sparse_cholesky.h"

enum {
    WIDEST_PANEL = 48 /* Hides reading the factor. A wider one would not stay in cache. */
};

typedef struct panel_run {
    const sparse_factor *owner;
    sweep_extent extent;
    vector_panel vectors;
} panel_run;

/* `scales` may be NULL. Lanes past the last vector are zero. */
static void gather_rows(const front_plan *plan, const double *scales, vector_panel vectors,
                        step_rows work)
{
    for (int64_t step = 0; step < plan->columns; step++) {
        const int32_t column = plan->order[step];
        const double scale = scales ? scales[column] : 1;
        double *row = work.values + step * work.width;
        for (int64_t k = 0; k < vectors.count; k++)
            row[k] = vectors.values[k * vectors.leading + column] * scale;
        for (int64_t k = vectors.count; k < work.width; k++)
            row[k] = 0;
    }
}

static void scatter_rows(const front_plan *plan, const double *scales, step_rows work,
                         vector_panel vectors)
{
    for (int64_t step = 0; step < plan->columns; step++) {
        const int32_t column = plan->order[step];
        const double scale = scales ? scales[column] : 1;
        const double *row = work.values + step * work.width;
        for (int64_t k = 0; k < vectors.count; k++)
            vectors.values[k * vectors.leading + column] = row[k] * scale;
    }
}

static void solve_panel(const void *data, int64_t first, int64_t width, double *workspace)
{
    const panel_run *run = data;
    const sparse_factor *self = run->owner;
    const front_plan *plan = self->plan;
    const bool forward = run->extent != SWEEP_BACKWARD;
    const bool backward = run->extent != SWEEP_FORWARD;
    const vector_panel vectors = some_vectors(run->vectors, first, width);
    step_rows work = {.width = round_up(vectors.count, PANEL_LANES),
                      .boundary_rows = plan->boundary_rows};
    work.values = workspace;
    gather_rows(plan, forward ? self->scales : NULL, vectors, work);
    for (int32_t index = 0; forward && index < plan->front_count; index++)
        self->kernels->sweep_rows(&plan->fronts[index], self->factor, false, work);
    for (int32_t index = plan->front_count - 1; backward && index >= 0; index--)
        self->kernels->sweep_rows(&plan->fronts[index], self->factor, true, work);
    scatter_rows(plan, backward ? self->scales : NULL, work, vectors);
}

vesta_status solve_panels(sparse_factor *self, sweep_extent extent, vector_panel vectors)
{
    const panel_run run = {self, extent, vectors};
    const panel_work work = {vectors.count, self->plan->columns, WIDEST_PANEL, solve_panel, &run};
    const int64_t entries = size_product(self->plan->factor_entries, vectors.count / PANEL_LANES);
    return host_solve_panels(&work, host_threads(self->owner, entries), &self->more_vectors);
}
