/*
 * Solves with the factor: both sweeps in one launch, in FP64 whatever the factor's precision.
 *
 * Forward, a task owns one tile row of a front; what it finds below the pivots is an update for the
 * parent to gather. Backward, a task owns one tile column. Each loads its next tile of L before it
 * waits for the unknowns that multiply it.
 */
#include "kernels/tickets.cuh"

constexpr int PARTS = BLOCK_THREADS / TILE; /* A thread has one row of one part of the columns. */
constexpr int PART = TILE / PARTS;
constexpr int BLOCKS_PER_SM = 3;

struct sweep_job {
    front_forest forest;
    vector_panel vectors;
    double *values;
    int *counters;
};

template <typename T>
struct sweep_memory {
    T diagonal[TILE][TILE + 1]; /* [column][row], padded to be read along either */
    double sums[PARTS][TILE];
};

/* Leaves in lanes 2 j and 2 j + 1 the warp's sum of values[j], halving the values at each step. */
template <int Half = PART / 2>
__device__ static double sum_across_warp(double (&values)[PART])
{
    const bool upper = threadIdx.x & (2 * Half);
#pragma unroll
    for (int j = 0; j < Half; j++) {
        const double low = values[j];
        const double high = values[j + Half];
        values[j] = (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, 2 * Half);
    }
    if constexpr (Half > 1)
        return sum_across_warp<Half / 2>(values);
    else
        return values[0] + __shfl_xor_sync(ALL_LANES, values[0], 1);
}

template <typename T>
struct sweep_worker {
    const front_forest &forest;
    sweep_memory<T> &shared;
    const tiled_front node;
    const int front, first; /* the first row, and column, of the task's diagonal tile */
    double *vector, *unknowns, *updates;
    int *finished_children; /* [fronts] tasks */
    int *finished_tiles;    /* [fronts] pivot tiles solved forward, and then backward too */

    __device__ static int row()
    {
        return static_cast<int>(threadIdx.x) % TILE;
    }
    __device__ static int part()
    {
        return static_cast<int>(threadIdx.x) / TILE;
    }
    __device__ int pivots() const
    {
        return min(TILE, node.pivots - first);
    }
    __device__ int pivot_tiles() const
    {
        return (node.pivots + TILE - 1) / TILE;
    }

    /* This thread's entries of a tile of L; zero outside the panel. */
    __device__ void load(int top, int left, T (&entries)[PART]) const
    {
        const int column = left + part() * PART;
        const int count = top + row() < node.rows ? node.pivots - column : 0;
        const T *panel = static_cast<const T *>(forest.factor) + node.panel;
#pragma unroll
        for (int j = 0; j < PART; j++)
            entries[j] =
                j < count ? __ldg(&panel[(column + j) * int64_t{node.leading} + top + row()]) : 0;
    }

    __device__ void stage_diagonal() const
    {
        if (part() * PART >= pivots())
            return;
        T entries[PART];
        load(first, first, entries);
#pragma unroll
        for (int j = 0; j < PART; j++)
            shared.diagonal[part() * PART + j][row()] = entries[j];
    }

    /* One warp substitutes through the diagonal tile; a lane holds rows `lane` and `lane + WARP`.
     */
    template <bool Transposed>
    __device__ void substitute(double (&v)[2]) const
    {
        const int lane = static_cast<int>(threadIdx.x);
        const int count = pivots();
#pragma unroll 8
        for (int step = 0; step < count; step++) {
            const int j = Transposed ? count - 1 - step : step;
            const double solved =
                __shfl_sync(ALL_LANES, j < WARP ? v[0] : v[1], j % WARP) * shared.diagonal[j][j];
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const int i = lane + half * WARP;
                const bool later = Transposed ? i < j : i > j;
                const T entry = !later       ? 0
                                : Transposed ? shared.diagonal[i][j]
                                             : shared.diagonal[j][i];
                v[half] = i == j ? solved : v[half] - entry * solved;
            }
        }
    }

    /* The children's updates to this thread's row, each part taking every PARTS-th child. */
    __device__ double gather_children() const
    {
        const int own = first + row();
        const auto locate = [&](int k) -> int64_t {
            if (k >= node.child_count || own >= node.rows)
                return -1;
            const int32_t place =
                forest.maps[node.maps + static_cast<int64_t>(k) * node.rows + own];
            const int64_t start = forest.schedule.children[node.first_child + k].boundary;
            return place < 0 ? -1 : start + place;
        };
        int64_t source = locate(part());
        if (node.child_count > 0)
            await(finished_children + front, node.child_tile_rows);
        double sum = 0;
        for (int k = part(); k < node.child_count; k += PARTS, source = locate(k))
            sum += source < 0 ? 0 : updates[source];
        return sum;
    }

    __device__ void forward() const
    {
        const int own = first + row();
        double sum =
            part() == 0 && own < node.pivots ? vector[forest.order[node.first_pivot + own]] : 0;
        stage_diagonal();
        sum += gather_children();
        const double *solved = unknowns + node.first_pivot;
        for (int tile = 0, ready = 0; tile * TILE < min(first, node.pivots); tile++) {
            T entries[PART];
            load(first, tile * TILE, entries);
            if (tile >= ready)
                ready = await(finished_tiles + front, tile + 1);
            const int column = tile * TILE + part() * PART;
#pragma unroll
            for (int j = 0; j < PART; j++)
                sum -= entries[j] * (column + j < node.pivots ? solved[column + j] : 0);
        }
        shared.sums[part()][row()] = sum;
        __syncthreads();
        if (threadIdx.x < WARP)
            finish_forward();
    }

    __device__ void finish_forward() const
    {
        double v[2] = {};
        for (int k = 0; k < PARTS; k++)
            for (int half = 0; half < 2; half++)
                v[half] += shared.sums[k][threadIdx.x + half * WARP];
        substitute<false>(v);
        for (int half = 0; half < 2; half++) {
            const int own = first + row() + half * WARP;
            if (own < node.pivots)
                unknowns[node.first_pivot + own] = v[half];
            else if (own < node.rows)
                updates[node.boundary + own - node.pivots] = v[half];
        }
        __syncwarp();
        /* Two lanes, so that the two releases share one fence. */
        if ((threadIdx.x == 0 && pivots() > 0) || (threadIdx.x == 1 && node.parent >= 0))
            release_add(threadIdx.x == 0 ? finished_tiles + front : finished_children + node.parent,
                        1);
    }

    /* Waits until the rows from `top` on are solved; `ready` is the last count seen. */
    __device__ void await_rows(int top, int *ready) const
    {
        const int tiles = pivot_tiles();
        if (*ready < tiles)
            *ready = from_first_thread([&] {
                if (node.above >= 0)
                    acquire_at_least(finished_tiles + node.above, 2 * node.above_pivot_tiles);
                return acquire_at_least(finished_tiles + front, tiles);
            });
        const int needed = 2 * tiles - max(top, first + TILE) / TILE;
        if (*ready < needed)
            *ready = await(finished_tiles + front, needed);
    }

    __device__ void backward() const
    {
        stage_diagonal();
        double sums[PART] = {};
        int ready = 0;
        for (int top = (node.rows - 1) / TILE * TILE; top >= first; top -= TILE) {
            const int own = top + row();
            const bool below = own >= first + pivots() && own < node.rows;
            const int source = !below ? -1
                               : own < node.pivots
                                   ? node.first_pivot + own
                                   : forest.boundary_rows[node.boundary + own - node.pivots];
            T entries[PART] = {};
            if (below)
                load(top, first, entries);
            await_rows(top, &ready);
            const double solved = below ? unknowns[source] : 0;
#pragma unroll
            for (int j = 0; j < PART; j++)
                sums[j] += entries[j] * solved;
        }
        const double sum = sum_across_warp(sums);
        if (threadIdx.x % 2 == 0)
            shared.sums[row() / WARP][part() * PART + row() % WARP / 2] = sum;
        __syncthreads();
        if (threadIdx.x < WARP)
            finish_backward();
    }

    __device__ void finish_backward() const
    {
        const int column = node.first_pivot + first;
        double v[2] = {};
        int32_t targets[2] = {};
        for (int half = 0; half < 2; half++)
            if (const int i = row() + half * WARP; i < pivots()) {
                v[half] = unknowns[column + i] - shared.sums[0][i] - shared.sums[1][i];
                targets[half] = forest.order[column + i];
            }
        substitute<true>(v);
        for (int half = 0; half < 2; half++)
            if (const int i = row() + half * WARP; i < pivots())
                unknowns[column + i] = vector[targets[half]] = v[half];
        __syncwarp();
        if (threadIdx.x == 0)
            release_add(finished_tiles + front, 1);
    }
};

template <typename T>
__global__ static void __launch_bounds__(BLOCK_THREADS, BLOCKS_PER_SM)
    sweep_kernel(const __grid_constant__ ticket_range range, const __grid_constant__ sweep_job job)
{
    __shared__ sweep_memory<T> shared;
    const front_forest &forest = job.forest;
    range.for_each_ticket([&](tile_task task, int64_t vector) {
        double *unknowns = job.values + vector * (forest.columns + forest.boundary_count);
        int *counters = job.counters + 2 * vector * forest.schedule.front_count;
        const sweep_worker<T> worker = {forest,
                                        shared,
                                        forest.schedule.fronts[task.front],
                                        task.front,
                                        task.row * TILE,
                                        job.vectors.values + vector * job.vectors.leading,
                                        unknowns,
                                        unknowns + forest.columns,
                                        counters,
                                        counters + forest.schedule.front_count};
        if (task.column == 0)
            worker.forward();
        else
            worker.backward();
    });
}

vesta_status fronts_solve(backend *self, const front_forest *forest,
                          const sweep_workspace *workspace, vector_panel vectors)
{
    VESTA_TRY(
        self->runtime->zero(self, workspace->signals, sweep_signal_bytes(forest, vectors.count)));
    const sweep_job job = {*forest, vectors, workspace->values,
                           reinterpret_cast<int *>(workspace->signals + 1)};
    const launch_shape resident = {int64_t{self->properties.multiprocessors} * BLOCKS_PER_SM};
    return run_tasks(self, forest->schedule.solve, forest->wave_by_wave, vectors.count,
                     &workspace->signals->tickets, resident,
                     forest->single ? sweep_kernel<float> : sweep_kernel<double>, job);
}
