/*
 * The cost model of a card. Its times were measured on an H100, and are scaled for other cards.
 * Work takes longer in proportion as there are fewer multiprocessors, and bandwidth is taken to
 * follow their number too. No arithmetic beats the card's FP64 rate, as in a roofline model.
 * Latencies, such as those on the chain of fronts, stay as they were measured.
 */
#include "base/sizes.h"
#include "device.h"

#include <math.h>

enum {
    H100_MULTIPROCESSORS = 132,
    H100_DOUBLE_RATIO = 2,
    H100_RESIDENT_TILES = 3,      /* The tile tasks that each multiprocessor runs at once. */
    TILE_SHARED_BYTES = 52 << 10, /* What one of them takes, in FP64. */
    QR_FLOPS_OVER_CHOLESKY = 4,   /* Roughly, for the same front. */
    FEWEST_MULTIPROCESSORS = 4    /* Of any supported card: a Jetson Orin Nano. */
};

/* What one multiprocessor does in a second, within a factor of two on every supported card. */
static const double single_flop_rate = 3.8e11;
static const double byte_rate = 1e10;

/* A device too small to be a card is an emulator, which is there to run the plans of a real one. */
static double work_scale(const vesta_device_properties *card)
{
    return card->multiprocessors < FEWEST_MULTIPROCESSORS
               ? 1
               : (double)H100_MULTIPROCESSORS / card->multiprocessors;
}

/* A small front mostly waits for memory, so its cost falls with the tasks that wait together. */
static double occupancy_scale(const vesta_device_properties *card)
{
    const int64_t tiles = larger(card->shared_bytes_per_multiprocessor / TILE_SHARED_BYTES, 1);
    return fmax((double)H100_RESIDENT_TILES / (double)tiles, 1);
}

cost_model cuda_cost_model(const vesta_device_properties *card)
{
    const double scale = work_scale(card);
    const double ratio = (double)card->single_to_double_ratio;
    /* The time of an operation at the FP64 rate of a card of the H100's size. */
    const double peak_seconds = ratio / (H100_MULTIPROCESSORS * single_flop_rate);
    return (cost_model){
        .single_flop_rate = card->multiprocessors * single_flop_rate,
        .double_flop_rate = card->multiprocessors * single_flop_rate / ratio,
        .byte_rate = card->multiprocessors * byte_rate,
        .step_seconds = 2e-4,
        .cholesky = {.chain_front_seconds = 6e-6,
                     .chain_pivot_seconds = 2.5e-7,
                     .front_seconds = scale * occupancy_scale(card) * 2.5e-8,
                     .entry_seconds = scale * 1.5e-11,
                     .flop_seconds = scale * fmax(5e-14, peak_seconds)},
        /* A front of QR puts all its columns on the chain, so it costs as much as many pivots. */
        .qr = {.chain_front_seconds = 5e-5,
               .chain_pivot_seconds = 6e-7,
               .front_seconds = scale * 1e-8,
               .entry_seconds = scale * 2e-11,
               .flop_seconds = scale * fmax(4e-13, QR_FLOPS_OVER_CHOLESKY * peak_seconds)},
        .term_seconds = scale * 3e-10,
        .value_seconds = scale * 2e-11,
        .term_flop_seconds = scale * fmax(6e-13, peak_seconds),
        .dense_column_seconds = 4e-7,
        /* cuBLAS is bound by arithmetic alone, on every card. */
        .dense_flop_seconds = scale * ratio / H100_DOUBLE_RATIO * 2e-14,
        .cell_bytes = 56,
        .bundle = {.launch_seconds = 4e-5,
                   .iteration_seconds = scale * ratio / H100_DOUBLE_RATIO * 6e-11,
                   .exact_seconds = scale * 3e-9,
                   .analysis_seconds = 1.4e-8,
                   .least_observations = 2e5}};
}
