/*
 * Products of a block matrix with many vectors, on the tensor cores. A warp sums some lines of one
 * block of the result for 32 vectors, so it reads each cell once for all of them. The warps of a
 * thread block share a long list of cells, and add their parts in order.
 */
#include "cells.cuh"
#include "gpu/common/held_strip.cuh"

constexpr int WARPS = BLOCK_THREADS / WARP;
constexpr int TASK_VECTORS = 32;
constexpr int LONG_LIST = 64;  /* Cells. From here on a list is worth all the warps. */
constexpr int PANELS_FROM = 8; /* Fewer vectors would leave most of each product empty. */

/* Here the strip's columns are lines of the result, and its rows are the vectors. */
using line_sums = held_strip<double, TASK_VECTORS / GROUP>;

/* Entry (line, k) of a cell multiplies row first + k of x. */
struct cell_view {
    const double *values;
    int64_t line_stride, stride;
    int first, depth;
};

template <bool Transposed>
struct panel_product {
    block_matrix matrix;
    column_index index;
    double a, b;
    vector_panel x, y;
    int32_t blocks; /* of the result */
    const int32_t *starts, *lists;

    __device__ cell_view cell_at(int64_t cell, int lines) const
    {
        if constexpr (Transposed) {
            const column_cell found = index.cells[cell];
            return {matrix.values + found.offset, 1, lines, found.first_row, found.rows};
        }
        const block_pattern &pattern = matrix.pattern;
        const int32_t column = __ldg(&pattern.cell_columns[cell]);
        const int width = block_size(pattern.column_starts, column);
        return {matrix.values + __ldg(&pattern.cell_offsets[cell]), width, 1,
                pattern.column_starts[column], width};
    }

    /* Sums every `step`th cell of a block, for the lines from `top` and vectors from `first`. */
    __device__ line_sums sum_cells(int64_t block, int top, int64_t first, int part, int step) const
    {
        const int lines = block_size(starts, block);
        const int64_t end = lists[block + 1];
        const int64_t vectors = x.count - first;
        line_sums sums = {};
        int64_t next = int64_t{lists[block]} + part;
        cell_view ahead = next < end ? cell_at(next, lines) : cell_view{};
        while (next < end) {
            /* The next cell is looked up while this one's values travel. */
            const cell_view cell = ahead;
            if ((next += step) < end)
                ahead = cell_at(next, lines);
            for (int done = 0; done < cell.depth; done += GROUP) {
                held_strip<double, 1> terms;
                terms.for_entries([&](int k, int line, double &entry) {
                    entry = done + k < cell.depth && top + line < lines
                                ? __ldg(cell.values + (top + line) * cell.line_stride +
                                        (done + k) * cell.stride)
                                : 0;
                });
                const double *known = x.values + first * x.leading + cell.first + done;
                sums.add_product(
                    [&](int vector, int k) {
                        return done + k < cell.depth && vector < vectors
                                   ? __ldg(known + vector * x.leading + k)
                                   : 0;
                    },
                    terms);
            }
        }
        return sums;
    }

    __device__ void store(line_sums &sums, int64_t block, int top, int64_t first) const
    {
        const int lines = block_size(starts, block) - top;
        double *result = y.values + first * y.leading + starts[block] + top;
        const auto exists = [&](int vector, int line) {
            return line < lines && first + vector < y.count;
        };
        /* All is read before anything is written, so that the reads overlap. */
        sums.for_entries([&](int vector, int line, double &sum) {
            const double old =
                b != 0 && exists(vector, line) ? result[vector * y.leading + line] : 0;
            sum = a * sum + b * old;
        });
        sums.for_entries([&](int vector, int line, double sum) {
            if (exists(vector, line))
                result[vector * y.leading + line] = sum;
        });
    }

    __device__ bool is_long(int64_t block) const
    {
        return block_size(lists, block) >= LONG_LIST;
    }

    __device__ void sum_alone(int64_t block, int64_t first) const
    {
        for (int top = 0; top < block_size(starts, block); top += HELD_COLUMNS) {
            line_sums sums = sum_cells(block, top, first, 0, 1);
            store(sums, block, top, first);
        }
    }

    __device__ void sum_together(int64_t block, int64_t first) const
    {
        __shared__ double parts[WARPS - 1][HELD_COLUMNS][TASK_VECTORS + 1];
        const int warp = static_cast<int>(threadIdx.x / WARP);
        for (int top = 0; top < block_size(starts, block); top += HELD_COLUMNS) {
            line_sums sums = sum_cells(block, top, first, warp, WARPS);
            if (warp > 0)
                sums.for_entries(
                    [&](int vector, int line, double sum) { parts[warp - 1][line][vector] = sum; });
            __syncthreads();
            for (int part = 0; warp == 0 && part < WARPS - 1; part++)
                sums.for_entries(
                    [&](int vector, int line, double &sum) { sum += parts[part][line][vector]; });
            if (warp == 0)
                store(sums, block, top, first);
            __syncthreads();
        }
    }
};

/*
 * A task has up to WARPS blocks of the result. They are `teams` apart, since long lists tend to lie
 * together. Neighbouring tasks have the same blocks for other vectors, and find the cells in cache.
 */
template <bool Transposed>
__global__ static void __launch_bounds__(BLOCK_THREADS, 2)
    panel_product_kernel(const __grid_constant__ panel_product<Transposed> product, int64_t teams,
                         int panels)
{
    for (int64_t task = blockIdx.x; task < teams * panels; task += gridDim.x) {
        const auto [team, panel] = split_thread(task, panels);
        const int64_t first = int64_t{panel} * TASK_VECTORS;
        const int64_t own = team + threadIdx.x / WARP * teams;
        const bool is_long = own < product.blocks && product.is_long(own);
        const bool any_is_long = __syncthreads_or(is_long);
        if (own < product.blocks && !is_long)
            product.sum_alone(own, first);
        for (int64_t block = team; any_is_long && block < product.blocks; block += teams)
            if (product.is_long(block))
                product.sum_together(block, first);
    }
}

template <bool Transposed>
static vesta_status multiply_panels(backend *self, const panel_product<Transposed> &product)
{
    const bool mostly_long = product.matrix.pattern.cells >= int64_t{LONG_LIST} * product.blocks;
    const int64_t teams = mostly_long ? product.blocks : divide_up(product.blocks, WARPS);
    const int64_t panels = divide_up(product.x.count, TASK_VECTORS);
    return launch(self, {teams * panels}, panel_product_kernel<Transposed>, product, teams,
                  static_cast<int>(panels));
}

vesta_status block_multiply_panel(backend *self, const block_matrix *matrix, bool transposed,
                                  double a, vector_panel x, double b, vector_panel y)
{
    const block_pattern &pattern = matrix->pattern;
    if (x.count >= PANELS_FROM && transposed)
        return multiply_panels<true>(self,
                                     {*matrix, *matrix->index, a, b, x, y, pattern.column_blocks,
                                      pattern.column_starts, matrix->index->column_cells});
    if (x.count >= PANELS_FROM)
        return multiply_panels<false>(
            self,
            {*matrix, {}, a, b, x, y, pattern.row_blocks, pattern.row_starts, pattern.row_cells});
    for (int64_t k = 0; k < x.count; k++)
        VESTA_TRY(block_multiply(self, matrix, transposed, a, x.values + k * x.leading, b,
                                 y.values + k * y.leading));
    return VESTA_OK;
}
