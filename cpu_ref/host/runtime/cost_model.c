/* The cost model of the CPU: four cores, whatever the threads, so that no result depends on them.
 */
#include "host.h"

/* Of one core. */
static const double front_seconds = 2.5e-7;
static const double pivot_seconds = 2e-8; /* A square root and a quotient, one after the other. */
static const double entry_seconds = 1e-9;
static const double flop_seconds = 2.5e-11;

double host_front_seconds(const front *self)
{
    const double rows = self->rows;
    const double boundary = self->rows - self->pivots;
    return front_seconds + entry_seconds * rows * rows / 2 +
           flop_seconds * (rows * rows * rows - boundary * boundary * boundary) / 3;
}

cost_model host_cost_model(void)
{
    const double cores = 4;
    const double qr_flops_over_cholesky = 4;
    const front_costs cholesky = {front_seconds, pivot_seconds, front_seconds / cores,
                                  entry_seconds / cores, flop_seconds / cores};
    front_costs qr = cholesky;
    qr.flop_seconds *= qr_flops_over_cholesky;
    /* FP32 is counted as no faster than FP64, so mixed precision is used only on request. */
    return (cost_model){.single_flop_rate = cores / flop_seconds,
                        .double_flop_rate = cores / flop_seconds,
                        .byte_rate = cores * sizeof(double) / entry_seconds,
                        .cholesky = cholesky,
                        .qr = qr,
                        .term_seconds = 1e-9,
                        .value_seconds = 1e-9,
                        .term_flop_seconds = 5e-11,
                        .dense_column_seconds = 2e-7,
                        .dense_flop_seconds = 6e-12,
                        .cell_bytes = 16,
                        .bundle = {.iteration_seconds = 1e-7 / cores,
                                   .exact_seconds = 6e-7 / cores,
                                   .analysis_seconds = 3e-7 / cores,
                                   .least_observations = 2e5}};
}
