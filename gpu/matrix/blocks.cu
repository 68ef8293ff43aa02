/*
 * Operators that walk along the rows of a block matrix. In the product with a vector, one or two
 * threads sum a short row, and a whole warp sums a long one.
 */
#include "cells.cuh"
#include "gpu/common/reduce.cuh"

/* A row with more cells than this for each of its lanes is worth a whole warp. */
constexpr int LONG_ROW_CELLS = 16;
/* Single entries each wait for an index: two lanes halve the wait and still fill a short row. */
constexpr int ENTRY_LANES = 2;
/* Leaves a thread 40 registers. Unasked, the compiler may take 32 and overlap fewer loads. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int BLOCKS_PER_SM = 8; /* Turing holds no more. */
#else
[[maybe_unused]] constexpr int BLOCKS_PER_SM = 12;
#endif

/* A row of a wider cell is contiguous, so that one thread uses all it fetches. */
template <bool Scalar>
constexpr int ROW_LANES = Scalar ? ENTRY_LANES : 1;

/* Row `i` of every `step`th cell from `first` up to `end`. */
struct cell_walk {
    int32_t first, end, step, i;
};

/* Adds a row of a cell, times x. A `Width` of 0 stands for any. */
template <int Width>
__device__ static void add_line(const double *__restrict__ line, const double *__restrict__ x,
                                int any_width, double &sum)
{
    const int width = Width > 0 ? Width : any_width;
#pragma unroll(Width > 0 ? Width : 1)
    for (int j = 0; j < width; j++) {
        const double factor = __ldg(&x[j]);
        sum += __ldg(&line[j]) * factor;
    }
}

/* Widths may differ from cell to cell, so the choice among the listed ones is made here. */
template <int Shape = 0>
__device__ static void add_listed_line(const double *line, const double *x, int width, double &sum)
{
    if constexpr (Shape == SHAPES)
        add_line<ANY_SIZE>(line, x, width, sum);
    else if (width == SIZE_IN<Shape, KEPT_SIZE>)
        add_line<SIZE_IN<Shape, KEPT_SIZE>>(line, x, width, sum);
    else
        add_listed_line<Shape + 1>(line, x, width, sum);
}

__device__ static double sum_lines(const block_matrix &matrix, const double *x, cell_walk walk)
{
    const block_pattern &pattern = matrix.pattern;
    double sum = 0;
    if (walk.first >= walk.end)
        return sum;
    int32_t column = __ldg(&pattern.cell_columns[walk.first]);
    int64_t offset = __ldg(&pattern.cell_offsets[walk.first]);
    for (int32_t cell = walk.first; cell < walk.end;) {
        const int common = pattern.column_size;
        const int start = common > 0 ? column * common : __ldg(&pattern.column_starts[column]);
        const int width = common > 0 ? common : __ldg(&pattern.column_starts[column + 1]) - start;
        const double *line = matrix.values + offset + int64_t{walk.i} * width;
        /* The next cell is looked up while this one's values travel. */
        cell += min(walk.step, walk.end - cell);
        if (cell < walk.end) {
            column = __ldg(&pattern.cell_columns[cell]);
            offset = __ldg(&pattern.cell_offsets[cell]);
        }
        add_listed_line(line, x + start, width, sum);
    }
    return sum;
}

/* Lanes take turns at cells of one entry. Without offsets, the values are in their order. */
__device__ static double sum_entries(const block_matrix &matrix, const double *x, cell_walk walk,
                                     int lane)
{
    const int64_t *offsets = matrix.pattern.cell_offsets;
    double sum = 0;
#pragma unroll 4
    for (int64_t cell = walk.first + int64_t{lane} * walk.step; cell < walk.end;
         cell += int64_t{ENTRY_LANES} * walk.step)
        sum += __ldg(&matrix.values[offsets ? __ldg(&offsets[cell]) : cell]) *
               __ldg(&x[__ldg(&matrix.pattern.cell_columns[cell])]);
    return sum;
}

template <bool Scalar>
__device__ static double sum_walk(const block_matrix &matrix, const double *x, cell_walk walk,
                                  int lane)
{
    return Scalar ? sum_entries(matrix, x, walk, lane) : sum_lines(matrix, x, walk);
}

/* Gives each of `Lanes` neighbours their total. */
template <int Lanes>
__device__ static double join_lanes(double sum)
{
#pragma unroll
    for (int distance = Lanes / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    return sum;
}

/* Long rows that lie together, as the longest tracks often do, are done sooner side by side. */
template <bool Scalar>
__device__ static bool is_worth_the_warp(int32_t cells)
{
    constexpr int CELLS_PER_TURN = 3; /* What a lane sums while the warp takes one row. */
    const bool is_long = cells > ROW_LANES<Scalar> * LONG_ROW_CELLS;
    if constexpr (Scalar)
        return is_long;
    const int turns = __popc(__ballot_sync(ALL_LANES, is_long));
    return is_long && cells > CELLS_PER_TURN * turns;
}

/* The whole warp sums each long row of its lanes in turn, and leaves the total in one of them. */
template <bool Scalar>
__device__ static void sum_long_rows(const block_matrix &matrix, const double *x, cell_walk own,
                                     bool is_long, double &sum)
{
    constexpr int LANES = ROW_LANES<Scalar>;
    const int lane = static_cast<int>(threadIdx.x % WARP);
    unsigned owners = __ballot_sync(ALL_LANES, is_long && lane % LANES == 0);
    for (; owners != 0; owners &= owners - 1) {
        const int owner = __ffs(static_cast<int>(owners)) - 1;
        const int32_t first = __shfl_sync(ALL_LANES, own.first, owner);
        const int32_t end = __shfl_sync(ALL_LANES, own.end, owner);
        const cell_walk walk = {first + min(lane / LANES, end - first), end, WARP / LANES,
                                __shfl_sync(ALL_LANES, own.i, owner)};
        const double total = join_lanes<WARP>(sum_walk<Scalar>(matrix, x, walk, lane % LANES));
        sum = lane == owner ? total : sum;
    }
}

/* ROW_LANES neighbouring threads own each row. A `Scalar` matrix has cells of one entry. */
template <bool Scalar>
__global__ static void __launch_bounds__(PRODUCT_THREADS, BLOCKS_PER_SM)
    multiply_kernel(block_matrix matrix, double a, const double *x, double b, double *y)
{
    constexpr int LANES = ROW_LANES<Scalar>;
    const block_pattern &pattern = matrix.pattern;
    const int64_t threads = int64_t{pattern.rows} * LANES;
    const int lane = static_cast<int>(threadIdx.x % LANES);
    for (int64_t thread = global_thread(); thread - thread % WARP < threads;
         thread += grid_threads()) {
        const int64_t row = thread / LANES;
        cell_walk walk = {0, 0, 1, 0};
        if (thread < threads) {
            const int64_t block = row_block_of(pattern, row);
            const int64_t top =
                pattern.row_size > 0 ? block * pattern.row_size : pattern.row_starts[block];
            walk = {__ldg(&pattern.row_cells[block]), __ldg(&pattern.row_cells[block + 1]), 1,
                    static_cast<int32_t>(row - top)};
        }
        const bool is_long = is_worth_the_warp<Scalar>(walk.end - walk.first);
        double sum = is_long ? 0 : sum_walk<Scalar>(matrix, x, walk, lane);
        sum_long_rows<Scalar>(matrix, x, walk, is_long, sum);
        sum = join_lanes<LANES>(sum);
        if (thread < threads && lane == 0)
            accumulate(a, sum, b, &y[row]);
    }
}

template <bool Scalar>
static vesta_status multiply_rows(backend *self, const block_matrix *matrix, double a,
                                  const double *x, double b, double *y)
{
    const int64_t threads = int64_t{matrix->pattern.rows} * ROW_LANES<Scalar>;
    return launch(self, {divide_up(threads, PRODUCT_THREADS), PRODUCT_THREADS},
                  multiply_kernel<Scalar>, *matrix, a, x, b, y);
}

vesta_status block_multiply(backend *self, const block_matrix *matrix, bool transposed, double a,
                            const double *x, double b, double *y)
{
    if (transposed)
        return block_column_products(self, matrix, a, x, b, y);
    if (matrix->pattern.row_size != 1 || matrix->pattern.column_size != 1)
        return multiply_rows<false>(self, matrix, a, x, b, y);
    block_matrix entries = *matrix;
    if (matrix->index && matrix->index->entries_in_order)
        entries.pattern.cell_offsets = nullptr;
    return multiply_rows<true>(self, &entries, a, x, b, y);
}

/* A few neighbouring threads own each row, and share out the columns of each cell. */
vesta_status block_scale(backend *self, const block_matrix *matrix, const double *scales)
{
    const block_pattern pattern = matrix->pattern;
    double *values = matrix->values;
    const int lanes = pattern.column_size == 1 ? 1 : 4;
    return for_each(self, int64_t{pattern.rows} * lanes, [=] __device__(int64_t thread) {
        const auto [row, lane] = split_thread(thread, lanes);
        const int64_t block = row_block_of(pattern, row);
        const int64_t i = row - pattern.row_starts[block];
        for (int32_t cell = pattern.row_cells[block]; cell < pattern.row_cells[block + 1]; cell++) {
            const int32_t column = pattern.cell_columns[cell];
            const int width = block_size(pattern.column_starts, column);
            double *line = values + pattern.cell_offsets[cell] + i * width;
            const double *factors = scales + pattern.column_starts[column];
            for (int64_t j = lane; j < width; j += lanes)
                line[j] *= __ldg(&factors[j]);
        }
    });
}

vesta_status block_diagonal(backend *self, const block_matrix *matrix, double *diagonal)
{
    const block_pattern pattern = matrix->pattern;
    const double *values = matrix->values;
    if (pattern.symmetry == VESTA_GENERAL)
        return block_column_norms(self, matrix, diagonal);
    return for_each(self, pattern.rows, [=] __device__(int64_t row) {
        const int64_t block = row_block_of(pattern, row);
        const int64_t offset = diagonal_cell(pattern, block);
        const int64_t i = row - pattern.row_starts[block];
        diagonal[row] =
            offset < 0 ? 0 : values[offset + i * (block_size(pattern.row_starts, block) + 1)];
    });
}
