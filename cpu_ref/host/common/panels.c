#include "panels.h"

#include <omp.h>

vesta_status host_solve_panels(const panel_work *work, int threads, growing_workspace *memory)
{
    /* In units of the narrowest panel. Each thread gets as many rounds, of equal widths. */
    const int64_t units = divide_up(work->count, PANEL_LANES);
    const int64_t share = divide_up(units, threads);
    const int64_t wanted = divide_up(share, divide_up(share, work->widest / PANEL_LANES));
    int64_t team = smaller(threads, divide_up(units, wanted));
    int64_t held = team * wanted;
    VESTA_TRY(workspace_hold(memory, narrowest_panel_bytes(work->rows), &held));
    team = smaller(team, held);
    const int64_t width = held / team * PANEL_LANES;
#pragma omp parallel for schedule(dynamic) num_threads((int)team)
    for (int64_t first = 0; first < work->count; first += width)
        work->solve(work->data, first, width,
                    memory->values + omp_get_thread_num() * width * work->rows);
    return VESTA_OK;
}
