/* Operators that walk along the rows of a block matrix. */
#include "kernels/cells.cuh"
#include "kernels/reduce.cuh"

/* A row block with more cells than this is worth a whole warp. */
constexpr int LONG_ROW_CELLS = 16;

/* Every `step`th cell from `first` up to `end`, from its row `i` on. */
struct cell_walk {
    int32_t first, end, step, i;
};

/* Adds this lane's columns of `Height` rows of a cell, times x. A `Width` of 0 stands for any. */
template <int Width, int Lanes, int Height>
__device__ static void add_lines(const double *__restrict__ lines, const double *__restrict__ x,
                                 int any_width, int lane, double (&sums)[Height])
{
    const int width = Width > 0 ? Width : any_width;
#pragma unroll(Width > 0 ? Width : 1)
    for (int first = 0; first < width; first += Lanes) {
        /* Without a branch, so that all loads are under way before the first is needed. */
        const bool inside = Lanes == 1 || first + Lanes <= width || first + lane < width;
        const double factor = inside ? __ldg(&x[first + lane]) : 0;
#pragma unroll
        for (int64_t i = 0; i < Height; i++)
            sums[i] += (inside ? __ldg(&lines[i * width + first + lane]) : 0) * factor;
    }
}

template <int Lanes, int Height>
__device__ static void add_cells(const block_matrix &matrix, const double *x, cell_walk walk,
                                 int lane, double (&sums)[Height])
{
    const block_pattern &pattern = matrix.pattern;
    if (walk.first >= walk.end)
        return;
    int32_t column = __ldg(&pattern.cell_columns[walk.first]);
    int64_t offset = __ldg(&pattern.cell_offsets[walk.first]);
    for (int32_t cell = walk.first; cell < walk.end;) {
        const int common = pattern.column_size;
        const int start = common > 0 ? column * common : __ldg(&pattern.column_starts[column]);
        const int width = common > 0 ? common : __ldg(&pattern.column_starts[column + 1]) - start;
        const double *lines = matrix.values + offset + int64_t{walk.i} * width;
        /* The next cell is looked up while this one's values travel. */
        cell += min(walk.step, walk.end - cell);
        if (cell < walk.end) {
            column = __ldg(&pattern.cell_columns[cell]);
            offset = __ldg(&pattern.cell_offsets[cell]);
        }
        if (width == 9)
            add_lines<9, Lanes>(lines, x + start, width, lane, sums);
        else if (width == 6)
            add_lines<6, Lanes>(lines, x + start, width, lane, sums);
        else if (width == 3)
            add_lines<3, Lanes>(lines, x + start, width, lane, sums);
        else
            add_lines<0, Lanes>(lines, x + start, width, lane, sums);
    }
}

/* Cells of one entry are shared out whole. Without offsets, the values are in their order. */
template <int Lanes>
__device__ static double sum_entries(const block_matrix &matrix, const double *x, cell_walk walk,
                                     int lane)
{
    const int64_t *offsets = matrix.pattern.cell_offsets;
    double sum = 0;
#pragma unroll 4
    for (int64_t cell = walk.first + int64_t{lane} * walk.step; cell < walk.end;
         cell += int64_t{Lanes} * walk.step)
        sum += __ldg(&matrix.values[offsets ? __ldg(&offsets[cell]) : cell]) *
               __ldg(&x[__ldg(&matrix.pattern.cell_columns[cell])]);
    return sum;
}

template <int Lanes, bool Scalar, int Height>
__device__ static void add_walk(const block_matrix &matrix, const double *x, cell_walk walk,
                                int lane, double (&sums)[Height])
{
    if constexpr (Scalar)
        sums[0] += sum_entries<Lanes>(matrix, x, walk, lane);
    else
        add_cells<Lanes>(matrix, x, walk, lane, sums);
}

/* Gives each of `Lanes` neighbours the same totals. */
template <int Lanes, int Height>
__device__ static void join_lanes(double (&sums)[Height])
{
#pragma unroll
    for (int distance = Lanes / 2; distance > 0; distance /= 2)
#pragma unroll
        for (int i = 0; i < Height; i++)
            sums[i] += __shfl_xor_sync(ALL_LANES, sums[i], distance);
}

/* The whole warp sums each long row of its lanes in turn, and leaves the total in one of them. */
template <int Lanes, bool Scalar, int Height>
__device__ static void add_long_rows(const block_matrix &matrix, const double *x, cell_walk own,
                                     bool is_long, double (&sums)[Height])
{
    const int lane = static_cast<int>(threadIdx.x % WARP);
    unsigned owners = __ballot_sync(ALL_LANES, is_long && lane % Lanes == 0);
    for (; owners != 0; owners &= owners - 1) {
        const int owner = __ffs(static_cast<int>(owners)) - 1;
        const int32_t first = __shfl_sync(ALL_LANES, own.first, owner);
        const int32_t end = __shfl_sync(ALL_LANES, own.end, owner);
        const cell_walk walk = {first + min(lane / Lanes, end - first), end, WARP / Lanes,
                                __shfl_sync(ALL_LANES, own.i, owner)};
        double totals[Height] = {};
        add_walk<Lanes, Scalar>(matrix, x, walk, lane % Lanes, totals);
        join_lanes<WARP>(totals);
#pragma unroll
        for (int i = 0; i < Height; i++)
            sums[i] = lane == owner ? totals[i] : sums[i];
    }
}

/* `Lanes` neighbouring threads own `Height` rows of one row block, and share out its columns. */
template <int Height, int Lanes, bool Scalar>
__device__ static void multiply_body(const block_matrix &matrix, double a, const double *x,
                                     double b, double *y)
{
    const block_pattern &pattern = matrix.pattern;
    const int64_t threads = int64_t{pattern.rows} / Height * Lanes;
    const int lane = static_cast<int>(threadIdx.x % Lanes);
    constexpr int MOST_CELLS = Scalar ? Lanes * LONG_ROW_CELLS : LONG_ROW_CELLS;
    for (int64_t thread = global_thread(); thread - thread % WARP < threads;
         thread += grid_threads()) {
        const int64_t row = thread / Lanes * Height;
        cell_walk walk = {0, 0, 1, 0};
        if (thread < threads) {
            const int64_t block = row_block_of(pattern, row);
            const int64_t top =
                pattern.row_size > 0 ? block * pattern.row_size : pattern.row_starts[block];
            walk = {__ldg(&pattern.row_cells[block]), __ldg(&pattern.row_cells[block + 1]), 1,
                    static_cast<int32_t>(row - top)};
        }
        const bool is_long = walk.end - walk.first > MOST_CELLS;
        double sums[Height] = {};
        if (!is_long)
            add_walk<Lanes, Scalar>(matrix, x, walk, lane, sums);
        add_long_rows<Lanes, Scalar>(matrix, x, walk, is_long, sums);
        join_lanes<Lanes>(sums);
#pragma unroll
        for (int i = 0; i < Height; i++)
            if (thread < threads && lane == i % Lanes)
                accumulate(a, sums[i], b, &y[row + i]);
    }
}

template <int Height, int Lanes, bool Scalar>
__global__ static void multiply_kernel(block_matrix matrix, double a, const double *x, double b,
                                       double *y)
{
    multiply_body<Height, Lanes, Scalar>(matrix, a, x, b, y);
}

template <int Height, int Lanes, bool Scalar>
__global__ static void __launch_bounds__(256, 4)
    roomy_multiply(block_matrix matrix, double a, const double *x, double b, double *y)
{
    multiply_body<Height, Lanes, Scalar>(matrix, a, x, b, y);
}

template <int Height, int Lanes, bool Scalar = false>
static vesta_status multiply_rows(backend *self, const block_matrix *matrix, double a,
                                  const double *x, double b, double *y)
{
    const int threads = tuned("VESTA_T_THREADS", 128);
    return launch(self,
                  {divide_up(int64_t{matrix->pattern.rows} / Height * Lanes, threads), threads},
                  tuned("VESTA_T_A", 0) ? roomy_multiply<Height, Lanes, Scalar>
                                        : multiply_kernel<Height, Lanes, Scalar>,
                  *matrix, a, x, b, y);
}

vesta_status block_multiply(backend *self, const block_matrix *matrix, bool transposed, double a,
                            const double *x, double b, double *y)
{
    if (transposed)
        return block_column_products(self, matrix, a, x, b, y);
    const int size = matrix->pattern.row_size;
    if (size == 1 && matrix->pattern.column_size == 1) {
        block_matrix entries = *matrix;
        if (matrix->index && matrix->index->entries_in_order)
            entries.pattern.cell_offsets = nullptr;
        return (tuned("VESTA_T_LANES", 4) < 4
                    ? multiply_rows<1, 2, true>
                    : multiply_rows<1, 4, true>)(self, &entries, a, x, b, y);
    }
    const int height = !tuned("VESTA_T_TALL", 1) || size == 0 ? 1
                       : size % 3 == 0                        ? 3
                       : size % 2 == 0                        ? 2
                                                              : 1;
    const int lanes = matrix->pattern.column_size == 1 ? 1 : tuned("VESTA_T_LANES", 2);
#define PICK(H)                                                                                    \
    (lanes == 1 ? multiply_rows<H, 1> : lanes == 2 ? multiply_rows<H, 2> : multiply_rows<H, 4>)
    return (height == 3 ? PICK(3) : height == 2 ? PICK(2) : PICK(1))(self, matrix, a, x, b, y);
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
            const int width = size_of(pattern.column_starts, column);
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
            offset < 0 ? 0 : values[offset + i * (size_of(pattern.row_starts, block) + 1)];
    });
}
