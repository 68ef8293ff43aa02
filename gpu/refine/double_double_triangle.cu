/*
 * The double-double product with a dense symmetric matrix, seen as column-major. One warp owns each
 * square tile of the stored triangle, and writes its sums along rows and along columns to separate
 * parts.
 */
#include "double_double.cuh"

constexpr int LANE_ROWS = 8; /* Enough to repay joining a column's sums across the warp. */
constexpr int TILE = WARP * LANE_ROWS;
constexpr int TILE_THREADS = 128;

struct triangle_job {
    const double *values;
    int64_t order, leading;
    int tiles; /* along each side */
    bool lower;
    const double_double *x;
    double_double *parts;
};

/* This lane's entries of column j, which are WARP rows apart; zero outside the triangle. */
__device__ static void load_column(const triangle_job &job, int64_t top, int64_t j,
                                   double (&entries)[LANE_ROWS])
{
    const auto first = static_cast<int>(job.lower ? j - top : 0);
    const auto end = static_cast<int>(j < job.order ? (job.lower ? job.order : j + 1) - top : 0);
#pragma unroll
    for (int k = 0; k < LANE_ROWS; k++)
        entries[k] = k * WARP >= first && k * WARP < end
                         ? __ldg(&job.values[j * job.leading + top + int64_t{k} * WARP])
                         : 0;
}

__device__ static void multiply_tile(const triangle_job &job, int64_t tile_row, int64_t tile_column)
{
    const int lane = static_cast<int>(threadIdx.x % WARP);
    const int64_t top = tile_row * TILE + lane;
    const int64_t end = min((tile_column + 1) * TILE, job.order);
    double_double *row_part = job.parts + (tile_column + !job.lower) * job.order;
    double_double *column_part = job.parts + (tile_row + job.lower) * job.order;
    double_double row_factors[LANE_ROWS];
    double_double row_sums[LANE_ROWS] = {};
#pragma unroll
    for (int64_t k = 0; k < LANE_ROWS; k++)
        row_factors[k] = top + k * WARP < job.order ? job.x[top + k * WARP] : double_double{};

    double next[LANE_ROWS];
    load_column(job, top, tile_column * TILE, next);
    for (int64_t j = tile_column * TILE; j < end; j++) {
        double entries[LANE_ROWS];
#pragma unroll
        for (int k = 0; k < LANE_ROWS; k++)
            entries[k] = next[k];
        const double_double factor = job.x[j];
        load_column(job, top, j + 1, next);
        const auto diagonal = static_cast<int>(j - top);
        double_double sum = {};
#pragma unroll
        for (int k = 0; k < LANE_ROWS; k++) {
            row_sums[k] = double_double_fma(entries[k], factor, row_sums[k]);
            sum = double_double_fma(k * WARP == diagonal ? 0 : entries[k], row_factors[k], sum);
        }
        sum = double_double_join(sum, WARP);
        if (lane == 0)
            column_part[j] = sum;
    }
#pragma unroll
    for (int64_t k = 0; k < LANE_ROWS; k++)
        if (top + k * WARP < job.order)
            row_part[top + k * WARP] = row_sums[k];
}

/* Folded in two, the triangle of tiles is a rectangle whose lines have `tiles + 1` of them. */
__global__ static void __launch_bounds__(TILE_THREADS, 4) triangle_kernel(triangle_job job)
{
    const int64_t count = int64_t{job.tiles} * (job.tiles + 1) / 2;
    for (int64_t tile = global_thread() / WARP; tile < count; tile += grid_threads() / WARP) {
        const auto [line, place] = split_thread(tile, job.tiles + 1);
        const int64_t larger_index = place <= line ? line : job.tiles - 1 - line;
        const int64_t smaller_index = place <= line ? place : place - line - 1;
        multiply_tile(job, job.lower ? larger_index : smaller_index,
                      job.lower ? smaller_index : larger_index);
    }
}

int64_t triangle_parts(const dense_matrix *matrix)
{
    return divide_up(matrix->rows, TILE) + 1;
}

vesta_status triangle_multiply(backend *self, const dense_matrix *matrix, const double_double *x,
                               double_double *parts)
{
    const int64_t tiles = divide_up(matrix->rows, TILE);
    const bool lower =
        (matrix->order == VESTA_COLUMN_MAJOR) == (matrix->symmetry == VESTA_SYMMETRIC_LOWER);
    const triangle_job job = {
        matrix->values, matrix->rows, matrix->leading, static_cast<int>(tiles), lower, x, parts};
    return launch(self, {divide_up(tiles * (tiles + 1) / 2 * WARP, TILE_THREADS), TILE_THREADS},
                  triangle_kernel, job);
}
