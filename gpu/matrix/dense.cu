#include "dense.h"

#include "gpu/common/reduce.cuh"

/* One block owns each column. */
__global__ static void column_squares_kernel(dense_matrix matrix, double *result)
{
    const bool by_column = matrix.order == VESTA_COLUMN_MAJOR;
    const int64_t row_stride = by_column ? 1 : matrix.leading;
    for (int64_t column = blockIdx.x; column < matrix.columns; column += gridDim.x) {
        const int64_t first = by_column ? column * matrix.leading : column;
        double sum = 0;
#pragma unroll 4
        for (int64_t row = threadIdx.x; row < matrix.rows; row += BLOCK_THREADS) {
            const double value = matrix.values[first + row * row_stride];
            sum += value * value;
        }
        sum = block_reduce(sum);
        if (threadIdx.x == 0)
            result[column] = sum;
    }
}

vesta_status dense_diagonal(backend *self, const dense_matrix *matrix, double *diagonal)
{
    const dense_matrix source = *matrix;
    if (source.symmetry == VESTA_GENERAL)
        return launch(self, {source.columns}, column_squares_kernel, source, diagonal);
    return for_each(self, source.columns, [=] __device__(int64_t j) {
        diagonal[j] = source.values[j * (source.leading + 1)];
    });
}

vesta_status dense_scale(backend *self, const dense_matrix *matrix, const double *scales)
{
    const dense_matrix target = *matrix;
    const bool by_column = target.order == VESTA_COLUMN_MAJOR;
    const int64_t length = by_column ? target.rows : target.columns;
    return for_each(self, target.rows * target.columns, [=] __device__(int64_t entry) {
        const int64_t line = entry / length;
        const int64_t i = entry - line * length;
        target.values[line * target.leading + i] *= scales[by_column ? line : i];
    });
}

/* One block owns each square tile, and passes it through shared memory to transpose it. */
template <bool Transposed>
__global__ static void copy_triangle_kernel(dense_matrix matrix, int tiles,
                                            double *__restrict__ target, int64_t leading)
{
    constexpr int PASS = BLOCK_THREADS / WARP;
    __shared__ double staged[WARP][WARP + 1];
    const int x = static_cast<int>(threadIdx.x % WARP);
    const int first_y = static_cast<int>(threadIdx.x / WARP);
    for (int64_t tile = blockIdx.x; tile < static_cast<int64_t>(tiles) * tiles; tile += gridDim.x) {
        const auto [tile_column, tile_row] = split_thread(tile, tiles);
        if (tile_row < tile_column)
            continue;
        const int64_t top = static_cast<int64_t>(tile_row) * WARP;
        const int64_t left = tile_column * WARP;
#pragma unroll
        for (int pass = 0; pass < WARP / PASS; pass++) {
            const int y = first_y + pass * PASS;
            const int i = Transposed ? y : x;
            const int j = Transposed ? x : y;
            if (top + i < matrix.rows && left + j <= top + i)
                staged[j][i] = Transposed ? matrix.values[(top + i) * matrix.leading + left + j]
                                          : matrix.values[(left + j) * matrix.leading + top + i];
        }
        __syncthreads();
        for (int y = first_y; y < WARP; y += PASS)
            if (top + x < matrix.rows && left + y <= top + x)
                target[(left + y) * leading + top + x] = staged[y][x];
        __syncthreads();
    }
}

vesta_status dense_copy_triangle(backend *self, const dense_matrix *matrix, double *target,
                                 int64_t leading)
{
    const bool as_stored =
        (matrix->order == VESTA_COLUMN_MAJOR) == (matrix->symmetry == VESTA_SYMMETRIC_LOWER);
    const int64_t tiles = divide_up(matrix->rows, WARP);
    return launch(self, {tiles * tiles},
                  as_stored ? copy_triangle_kernel<false> : copy_triangle_kernel<true>, *matrix,
                  static_cast<int>(tiles), target, leading);
}

vesta_status dense_damp(backend *self, int64_t order, const double *shift, const int32_t *sources,
                        double *target, int64_t leading)
{
    if (shift)
        VESTA_TRY(for_each(self, order,
                           [=] __device__(int64_t j) { target[j * (leading + 1)] += shift[j]; }));
    if (!sources)
        return VESTA_OK;
    return for_each(self, order * order, [=] __device__(int64_t entry) {
        const auto [j, i] = split_thread(entry, static_cast<int>(order));
        if (i >= j && (sources[i] < 0 || sources[j] < 0))
            target[j * leading + i] = i == j ? 1 : 0;
    });
}
