/*
 * Sums down the columns of a block matrix: the transposed product, the column norms and the
 * diagonal blocks of J'J. They gather through the column index rather than scatter with atomics, so
 * each has a fixed order. A thread takes a sum of a short column, and warps share a long one.
 */
#include "cells.cuh"
#include "gpu/common/reduce.cuh"

/* A term is what one line of a cell, in row `row`, adds to a sum over the columns j and k. */
struct times_vector {
    static constexpr bool PAIRS = false, READS_VECTOR = true;
    const double *x;
    __device__ double operator()(const double *line, int32_t row, int j, int /*k*/) const
    {
        return __ldg(&line[j]) * __ldg(&x[row]);
    }
};

template <bool Pairs>
struct times_column {
    static constexpr bool PAIRS = Pairs, READS_VECTOR = false;
    __device__ double operator()(const double *line, int32_t /*row*/, int j, int k) const
    {
        return __ldg(&line[j]) * __ldg(&line[k]);
    }
};

/* result = a sums + b result */
template <typename Term>
struct sum_job {
    const double *values;
    column_sums plan;
    Term term;
    double a, b, *result;
};

/* Cells of a few rows hide the wait for x better by many loads in a thread than by many threads. */
template <int Height, typename Term>
constexpr bool LOADS_AHEAD = Term::READS_VECTOR &&
                             (Height == ANY_SIZE || Height == 2 || Height == 3);

/* Leaves a thread 64 registers for those loads. With 0 the compiler spends as few as it can. */
template <int Height, typename Term>
constexpr int BLOCKS_PER_SM = LOADS_AHEAD<Height, Term> ? 8 : 0;

/* The cells that a thread reads at once: four, or fewer where their rows would not fit. */
template <int Height, typename Term>
constexpr int BATCH_CELLS = Height <= 2 || LOADS_AHEAD<Height, Term> ? 4
                            : Height == 3                            ? 2
                                                                     : 1;

/*
 * Takes a block's `which`th sum over every `step`th of some cells. With ANY_SIZE for a `Height`,
 * the lines of the usual height are still read without a branch, and any others after them.
 */
template <int Height, typename Term>
__device__ static double sum_cells(const sum_job<Term> &job, const column_cell *cells, int count,
                                   int step, int width, int which)
{
    constexpr int BATCH = BATCH_CELLS<Height, Term>;
    constexpr int LINES = Height > 0 ? Height : USUAL_ROW_SIZE;
    const int j = Term::PAIRS ? which % width : which;
    const int k = Term::PAIRS ? which / width : which;
    const auto line_term = [&](column_cell cell, int i) {
        const int stride = Height > 1 && job.plan.lists.strided ? cell.rows : width;
        return job.term(job.values + cell.offset + int64_t{i} * stride, cell.first_row + i, j, k);
    };
    double sum = 0;
    for (int first = 0; first < count; first += BATCH * step) {
        /* Past the end the batch's first cell is read again: a branch would make loads wait. */
        column_cell batch[BATCH];
#pragma unroll
        for (int n = 0; n < BATCH; n++)
            batch[n] = cells[first + n * step < count ? first + n * step : first];
        double parts[BATCH] = {};
#pragma unroll
        for (int n = 0; n < BATCH; n++)
#pragma unroll
            for (int i = 0; i < LINES; i++) {
                const bool exists = Height > 0 || i < batch[n].rows;
                const double term = line_term(batch[n], exists ? i : 0);
                parts[n] += exists ? term : 0;
            }
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            for (int i = LINES; Height == ANY_SIZE && i < batch[n].rows && first + n * step < count;
                 i++)
                parts[n] += line_term(batch[n], i);
            sum += first + n * step < count ? parts[n] : 0;
        }
    }
    return sum;
}

template <int Height, typename Term>
__device__ static void take_short_sum(const sum_job<Term> &job, int64_t target)
{
    const column_lists &lists = job.plan.lists;
    const int32_t block = job.plan.blocks[target];
    const int32_t first = lists.column_cells[block];
    const int count = lists.column_cells[block + 1] - first;
    const int32_t column = lists.column_starts[block];
    const int width = lists.column_starts[block + 1] - column;
    const auto which = static_cast<int>(target - (Term::PAIRS ? job.plan.starts[block] : column));
    const bool is_short = count <= SHORT_COLUMN_CELLS;
    const double sum =
        sum_cells<Height>(job, lists.cells + first, is_short ? count : 0, 1, width, which);
    if (is_short)
        accumulate(job.a, sum, job.b, &job.result[target]);
}

/* The warp forms as many groups as fit, each with a lane for each sum, which take turns at cells.
 */
template <int Height, typename Term>
__device__ static void take_run(const sum_job<Term> &job, column_run run)
{
    const int sums = min((Term::PAIRS ? run.width * run.width : run.width) - run.first_sum, WARP);
    const int groups = WARP / sums;
    const int lane = static_cast<int>(threadIdx.x % WARP);
    const int group = lane / sums;
    const int which = run.first_sum + lane % sums;
    double sum =
        sum_cells<Height>(job, job.plan.lists.cells + run.first_cell + min(group, run.cells),
                          group < groups ? run.cells - group : 0, groups, run.width, which);
    for (int distance = 1; distance < groups; distance *= 2) {
        const double other = __shfl_down_sync(ALL_LANES, sum, distance * sums);
        sum += group + distance < groups ? other : 0;
    }
    if (group == 0 && run.is_partial)
        job.plan.partials[run.target + which] = sum;
    else if (group == 0)
        accumulate(job.a, sum, job.b, &job.result[run.target + which]);
}

/*
 * A block's task is some runs or some short sums. The two kinds are mixed evenly, so that they pass
 * through the rows together; `run_share` is the share of the first kind, in units of 2^-32.
 */
template <int Height, typename Term>
__global__ static void __launch_bounds__(PRODUCT_THREADS, BLOCKS_PER_SM<Height, Term>)
    sum_columns_kernel(sum_job<Term> job, int64_t tasks, uint64_t run_share)
{
    for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
        const auto run_tasks = static_cast<int64_t>(task * run_share >> 32);
        if (static_cast<int64_t>((task + 1) * run_share >> 32) > run_tasks) {
            const int64_t run = (run_tasks * blockDim.x + threadIdx.x) / WARP;
            if (run < job.plan.run_count)
                take_run<Height>(job, job.plan.runs[run]);
        } else {
            const int64_t target = (task - run_tasks) * blockDim.x + threadIdx.x;
            if (target < job.plan.count)
                take_short_sum<Height>(job, target);
        }
    }
}

/* One warp owns each split sum. */
__global__ static void join_runs_kernel(column_sums plan, double a, double b, double *result)
{
    const int lane = static_cast<int>(threadIdx.x % WARP);
    for (int64_t i = global_thread() / WARP; i < plan.split_count; i += grid_threads() / WARP) {
        const split_sum split = plan.splits[i];
        double sum = 0;
#pragma unroll 4
        for (int64_t part = lane; part < split.parts; part += WARP)
            sum += plan.partials[split.first_partial + part * split.stride];
        sum = warp_reduce(sum);
        if (lane == 0)
            accumulate(a, sum, b, &result[split.target]);
    }
}

template <typename Term>
static vesta_status sum_columns(backend *self, const block_matrix *matrix, const column_sums &plan,
                                Term term, double a, double b, double *result)
{
    if (plan.count == 0)
        return VESTA_OK;
    const sum_job<Term> job = {matrix->values, plan, term, a, b, result};
    const auto kernel = listed_sizes<ROW_SIZE>::choose(
        [](auto height) { return sum_columns_kernel<decltype(height)::value, Term>; },
        plan.lists.height);
    const int64_t run_tasks = divide_up(plan.run_count * WARP, PRODUCT_THREADS);
    const int64_t tasks = run_tasks + divide_up(plan.count, PRODUCT_THREADS);
    const uint64_t run_share = ((static_cast<uint64_t>(run_tasks) << 32) + tasks - 1) / tasks;
    VESTA_TRY(launch(self, {tasks, PRODUCT_THREADS}, kernel, job, tasks, run_share));
    return launch(self, for_threads(plan.split_count * WARP), join_runs_kernel, plan, a, b, result);
}

vesta_status block_column_products(backend *self, const block_matrix *matrix, double a,
                                   const double *x, double b, double *y)
{
    return sum_columns(self, matrix, matrix->index->sums, times_vector{x}, a, b, y);
}

vesta_status block_column_norms(backend *self, const block_matrix *matrix, double *norms)
{
    return sum_columns(self, matrix, matrix->index->sums, times_column<false>{}, 1, 0, norms);
}

vesta_status block_gram(backend *self, const block_matrix *matrix, const gram_plan *plan,
                        double *squares)
{
    return sum_columns(self, matrix, plan->sums, times_column<true>{}, 1, 0, squares);
}
