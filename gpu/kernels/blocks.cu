/* Products with a block matrix, and its diagonal. */
#include "kernels/cells.cuh"
#include "kernels/reduce.cuh"

template <int Width>
__device__ static double dot_row(const double *__restrict__ row, const double *__restrict__ x,
                                 int width, double sum)
{
#pragma unroll
    for (int j = 0; j < (Width > 0 ? Width : width); j++)
        sum += row[j] * x[j];
    return sum;
}

/* One thread owns each row. */
__global__ static void multiply_kernel(block_pattern pattern, const double *__restrict__ values,
                                       double a, const double *x, double b, double *y)
{
    for (int64_t row = global_thread(); row < pattern.rows; row += grid_threads()) {
        const int64_t block = row_block_of(pattern, row);
        const int64_t i = row - pattern.row_starts[block];
        const int32_t end = pattern.row_cells[block + 1];
        double sum = 0;
        for (int32_t cell = pattern.row_cells[block]; cell < end; cell++) {
            const int32_t column = pattern.cell_columns[cell];
            const int width = size_of(pattern.column_starts, column);
            const double *entries = values + pattern.cell_offsets[cell] + i * width;
            const double *part = x + pattern.column_starts[column];
            sum = width == 9   ? dot_row<9>(entries, part, width, sum)
                  : width == 6 ? dot_row<6>(entries, part, width, sum)
                  : width == 3 ? dot_row<3>(entries, part, width, sum)
                               : dot_row<0>(entries, part, width, sum);
        }
        accumulate(a, sum, b, &y[row]);
    }
}

/* What a column sum adds up, for the entry `value` in row `row`. */
struct times_vector {
    const double *x;
    __device__ double operator()(double value, int32_t row) const
    {
        return value * __ldg(&x[row]);
    }
};

struct squared {
    __device__ double operator()(double value, int32_t /*row*/) const
    {
        return value * value;
    }
};

/* One thread owns each slot, and finishes the column if that is its only one. */
template <int Height, typename Term>
__global__ static void sum_slots_kernel(const int32_t *column_starts, column_index index,
                                        const double *__restrict__ values, Term term, double a,
                                        double b, double *y)
{
    for (int64_t slot = global_thread(); slot < index.slots; slot += grid_threads()) {
        const int32_t block = index.slot_blocks[slot];
        const int width = size_of(column_starts, block);
        const auto [run, j] = split_thread(slot - index.first_slots[block], width);
        const int count = size_of(index.column_cells, block);
        const column_cell *cells = index.cells + index.column_cells[block] + run * RUN_CELLS;
        const int length = min(RUN_CELLS, count - static_cast<int>(run) * RUN_CELLS);
        double sum = 0;
#pragma unroll 4
        for (int k = 0; k < length; k++) {
            const column_cell cell = cells[k];
#pragma unroll
            for (int i = 0; i < (Height > 0 ? Height : cell.rows); i++)
                sum += term(values[cell.offset + static_cast<int64_t>(i) * width + j],
                            cell.first_row + i);
        }
        if (count > RUN_CELLS)
            index.partials[slot] = sum;
        else
            accumulate(a, sum, b, &y[column_starts[block] + j]);
    }
}

/* One warp owns each split column. */
__global__ static void join_slots_kernel(column_index index, double a, double b, double *y)
{
    const int lane = static_cast<int>(threadIdx.x % WARP);
    for (int64_t i = global_thread() / WARP; i < index.split_count; i += grid_threads() / WARP) {
        const split_column split = index.splits[i];
        double sum = 0;
#pragma unroll 4
        for (int64_t part = lane; part < split.parts; part += WARP)
            sum += index.partials[split.first_slot + part * split.stride];
        sum = warp_reduce(sum);
        if (lane == 0)
            accumulate(a, sum, b, &y[split.column]);
    }
}

template <typename Term>
static vesta_status sum_columns(backend *self, const block_matrix *matrix, Term term, double a,
                                double b, double *y)
{
    const column_index &index = *matrix->index;
    const int height = matrix->pattern.row_size;
    const auto kernel = height == 2   ? sum_slots_kernel<2, Term>
                        : height == 3 ? sum_slots_kernel<3, Term>
                        : height == 6 ? sum_slots_kernel<6, Term>
                                      : sum_slots_kernel<0, Term>;
    VESTA_TRY(launch(self, for_threads(index.slots), kernel, matrix->pattern.column_starts, index,
                     matrix->values, term, a, b, y));
    return launch(self, for_threads(index.split_count * WARP), join_slots_kernel, index, a, b, y);
}

vesta_status block_multiply(backend *self, const block_matrix *matrix, bool transposed, double a,
                            const double *x, double b, double *y)
{
    if (transposed)
        return sum_columns(self, matrix, times_vector{x}, a, b, y);
    return launch(self, for_threads(matrix->pattern.rows), multiply_kernel, matrix->pattern,
                  matrix->values, a, x, b, y);
}

vesta_status block_diagonal(backend *self, const block_matrix *matrix, double *diagonal)
{
    const block_pattern pattern = matrix->pattern;
    const double *values = matrix->values;
    if (pattern.symmetry == VESTA_GENERAL)
        return sum_columns(self, matrix, squared{}, 1, 0, diagonal);
    return for_each(self, pattern.rows, [=] __device__(int64_t row) {
        const int64_t block = row_block_of(pattern, row);
        const int64_t offset = diagonal_cell(pattern, block);
        const int64_t i = row - pattern.row_starts[block];
        diagonal[row] =
            offset < 0 ? 0 : values[offset + i * (size_of(pattern.row_starts, block) + 1)];
    });
}
