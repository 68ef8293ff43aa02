/*
 * Matrix-vector products in double-double, for the residuals of iterative refinement. They use the
 * error-free transformations of Ogita, Rump and Oishi, "Accurate sum and dot product", SIAM J. Sci.
 * Comput. 26, 2005. Each entry of a result is a sum over the pieces of one line: the cells of a row
 * or a column, the entries of a dense one, or partial sums.
 */
#include "double_double.cuh"

#include "gpu/common/reduce.cuh"
#include "gpu/matrix/lists.cuh"

#include <cstring>

constexpr int MOST_LANES = 8;
constexpr int USUAL_LANE_PIECES = 4;  /* Enough to repay joining the lanes' sums. */
constexpr int MOST_LANE_PIECES = 256; /* A longer line would keep the device waiting. */
/* Few, since each block ends with atomics on the same words. */
constexpr int64_t MEASURING_BLOCKS = 256;

/* A few neighbouring threads own each line, and a whole block each of the long ones. */
struct line_plan {
    int64_t count;
    int lanes;
    int64_t long_count;
    int32_t *long_lines;
};

/* A cell and its row block, for each piece of each column block. */
struct cells_by_column {
    int32_t *starts;
    index_pair *cells;
};

struct double_double_plan {
    const dense_matrix *dense;
    const block_matrix *blocks;
    cells_by_column columns;
    double_double *parts; /* For a dense symmetric matrix, whose lines are the first. */
    line_plan lines[2];   /* By `transposed`. */
};

struct line_pieces {
    int32_t block;
    int64_t first, end;
};

struct block_lines {
    block_matrix matrix;
    cells_by_column columns;
    double_double_update update;

    __device__ line_pieces pieces(int64_t i) const
    {
        const block_pattern &pattern = matrix.pattern;
        const bool down = update.transposed;
        const int size = down ? pattern.column_size : pattern.row_size;
        const int64_t block =
            size > 0 ? split_thread(i, size).item
                     : interval_of(down ? pattern.column_starts : pattern.row_starts,
                                   down ? pattern.column_blocks : pattern.row_blocks, i);
        const int32_t *starts = down ? columns.starts : pattern.row_cells;
        return {static_cast<int32_t>(block), starts[block], starts[block + 1]};
    }

    __device__ double_double add(int64_t i, int32_t block, int64_t piece, double_double sum) const
    {
        const index_pair cell =
            update.transposed ? columns.cells[piece] : pair_of(static_cast<int32_t>(piece), block);
        return double_double_add_cell(&matrix, cell.y, cell.x, &update, i, sum);
    }
};

/* With `parts`, these are added up as they are. Otherwise `values` are multiplied by x. */
struct dense_lines {
    const double *values;
    const double_double *parts;
    int64_t length, line_stride, piece_stride;
    double_double_update update;

    __device__ line_pieces pieces(int64_t /*i*/) const
    {
        return {0, 0, length};
    }

    __device__ double_double add(int64_t i, int32_t /*block*/, int64_t piece,
                                 double_double sum) const
    {
        const int64_t at = i * line_stride + piece * piece_stride;
        return parts ? double_double_sum(sum, parts[at])
                     : double_double_fma(values[at], update.x[piece], sum);
    }
};

__device__ static bool is_long(line_pieces pieces, int lanes)
{
    return pieces.end - pieces.first > int64_t{lanes} * MOST_LANE_PIECES;
}

template <typename Lines>
__device__ static double_double sum_pieces(const Lines &lines, int64_t i, line_pieces pieces,
                                           int lane, int lanes)
{
    double_double sum = {};
    for (int64_t piece = pieces.first + lane; piece < pieces.end; piece += lanes)
        sum = lines.add(i, pieces.block, piece, sum);
    return sum;
}

template <typename Lines>
__global__ static void short_lines_kernel(Lines lines, line_plan plan)
{
    for (int64_t thread = global_thread(); thread - thread % WARP < plan.count * plan.lanes;
         thread += grid_threads()) {
        const auto [i, lane] = split_thread(thread, plan.lanes);
        const line_pieces pieces = i < plan.count ? lines.pieces(i) : line_pieces{};
        const bool owned = i < plan.count && !is_long(pieces, plan.lanes);
        const double_double sum = double_double_join(
            sum_pieces(lines, i, owned ? pieces : line_pieces{}, lane, plan.lanes), plan.lanes);
        if (owned && lane == 0)
            double_double_update_entry(&lines.update, i, sum);
    }
}

template <typename Lines>
__global__ static void long_lines_kernel(Lines lines, line_plan plan)
{
    __shared__ double_double warp_sums[BLOCK_THREADS / WARP];
    const int thread = static_cast<int>(threadIdx.x);
    for (int64_t item = blockIdx.x; item < plan.long_count; item += gridDim.x) {
        const int64_t i = plan.long_lines[item];
        double_double sum =
            double_double_join(sum_pieces(lines, i, lines.pieces(i), thread, BLOCK_THREADS), WARP);
        if (thread % WARP == 0)
            warp_sums[thread / WARP] = sum;
        __syncthreads();
        if (thread == 0) {
            for (int warp = 1; warp < BLOCK_THREADS / WARP; warp++)
                sum = double_double_sum(sum, warp_sums[warp]);
            double_double_update_entry(&lines.update, i, sum);
        }
        __syncthreads();
    }
}

template <typename Lines>
static vesta_status sum_lines(backend *self, Lines lines, line_plan plan)
{
    if (plan.long_count < plan.count)
        VESTA_TRY(launch(self, for_threads(plan.count * plan.lanes), short_lines_kernel<Lines>,
                         lines, plan));
    return launch(self, {plan.long_count}, long_lines_kernel<Lines>, lines, plan);
}

template <typename Lines>
static vesta_status plan_lines(backend *self, Lines lines, int64_t count, int64_t mean_pieces,
                               arena *device, line_plan *plan)
{
    int lanes = 1;
    while (lanes < MOST_LANES && int64_t{2} * lanes * USUAL_LANE_PIECES <= mean_pieces)
        lanes *= 2;
    scratch_arena scratch(self);
    item_starts list;
    VESTA_TRY(lay_out(self, &scratch, count, &list,
                      [=] __device__(int64_t i) { return is_long(lines.pieces(i), lanes); }));
    *plan = {count, lanes, list.total, nullptr};
    return list_owners(self, device, count, list.starts, list.total, &plan->long_lines);
}

static dense_lines lines_of_dense(const double_double_plan *plan, double_double_update update)
{
    const dense_matrix *matrix = plan->dense;
    if (matrix->symmetry != VESTA_GENERAL)
        return {nullptr, plan->parts, triangle_parts(matrix), 1, matrix->rows, update};
    const bool along = update.transposed == (matrix->order == VESTA_COLUMN_MAJOR);
    return {matrix->values,
            nullptr,
            update.transposed ? matrix->rows : matrix->columns,
            along ? matrix->leading : 1,
            along ? 1 : matrix->leading,
            update};
}

static vesta_status plan_direction(backend *self, bool transposed, arena *device,
                                   double_double_plan *plan)
{
    const double_double_update update = {transposed, 1, nullptr, nullptr};
    line_plan *lines = &plan->lines[transposed];
    if (plan->dense) {
        const dense_lines dense = lines_of_dense(plan, update);
        return plan_lines(self, dense, transposed ? plan->dense->columns : plan->dense->rows,
                          dense.length, device, lines);
    }
    const block_pattern &pattern = plan->blocks->pattern;
    const int64_t blocks = transposed ? pattern.column_blocks : pattern.row_blocks;
    return plan_lines(self, block_lines{*plan->blocks, plan->columns, update},
                      transposed ? pattern.columns : pattern.rows,
                      pattern.cells / larger(blocks, 1), device, lines);
}

static vesta_status plan_products(backend *self, const dense_matrix *dense,
                                  const block_matrix *blocks, arena *host, arena *device,
                                  double_double_plan **created)
{
    VESTA_TRY(ARENA_ARRAY(host, *created, 1));
    double_double_plan *plan = *created;
    *plan = {dense, blocks, {}, nullptr, {}};
    if (blocks) {
        scratch_arena scratch(self);
        int32_t *cell_rows = nullptr;
        VESTA_TRY(block_cell_rows(self, &blocks->pattern, &scratch, &cell_rows));
        VESTA_TRY(ARENA_ARRAY(device, plan->columns.starts, blocks->pattern.column_blocks + 1));
        VESTA_TRY(ARENA_ARRAY(device, plan->columns.cells, blocks->pattern.cells));
        VESTA_TRY(block_sort_cells(self, &blocks->pattern, cell_rows, plan->columns.starts,
                                   plan->columns.cells));
    } else if (dense->symmetry != VESTA_GENERAL) {
        VESTA_TRY(ARENA_ARRAY(device, plan->parts, triangle_parts(dense) * dense->rows));
        return plan_direction(self, false, device, plan);
    }
    VESTA_TRY(plan_direction(self, false, device, plan));
    return plan_direction(self, true, device, plan);
}

static vesta_status multiply(backend *self, const double_double_plan *plan,
                             double_double_update update)
{
    if (plan->parts) {
        VESTA_TRY(triangle_multiply(self, plan->dense, update.x, plan->parts));
        update.transposed = false;
    }
    if (plan->dense)
        return sum_lines(self, lines_of_dense(plan, update), plan->lines[update.transposed]);
    for (int pass = 0; pass < (plan->blocks->pattern.symmetry == VESTA_GENERAL ? 1 : 2); pass++) {
        VESTA_TRY(sum_lines(self, block_lines{*plan->blocks, plan->columns, update},
                            plan->lines[update.transposed]));
        update.transposed = !update.transposed;
    }
    return VESTA_OK;
}

static vesta_status add_step(backend *self, int64_t count, const double_double *x, double a,
                             const double *step, double_double *y)
{
    return for_each(self, count,
                    [=] __device__(int64_t i) { y[i] = double_double_step(x, a, step, i); });
}

static vesta_status round_all(backend *self, int64_t count, const double_double *x, double *y)
{
    return for_each(self, count, [=] __device__(int64_t i) { y[i] = x[i].high; });
}

/* Doubles that are not negative order as their bits do, so integer atomics find a maximum. */
__global__ static void finish_residual_kernel(int64_t count, residual_terms terms,
                                              unsigned long long *largest)
{
    double found[MEASURES] = {};
    for (int64_t i = global_thread(); i < count; i += grid_threads())
        residual_finish(&terms, i, found);
#pragma unroll
    for (int k = 0; k < MEASURES; k++) {
        const double most = warp_reduce(found[k], keep_larger{});
        unsigned long long bits = 0;
        memcpy(&bits, &most, sizeof bits);
        if (threadIdx.x % WARP == 0)
            atomicMax(&largest[k], bits);
    }
}

static vesta_status finish_residual(backend *self, int64_t count, residual_terms terms,
                                    double *largest)
{
    VESTA_TRY(self->runtime->zero(self, largest, bytes_of_doubles(MEASURES)));
    return launch(self, {smaller(for_threads(count).blocks, MEASURING_BLOCKS)},
                  finish_residual_kernel, count, terms,
                  reinterpret_cast<unsigned long long *>(largest));
}

const double_double_operations cuda_double_double = {plan_products, multiply, add_step, round_all,
                                                     finish_residual};
