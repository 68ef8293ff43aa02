/*
 * Solves with a sparse QR factor. Each problem is two sweeps, up the tree with Q' or R' and down it
 * with R or Q, which meet in the slots of the pivots' rows. Vectors are always FP64.
 */
#include "qr_tasks.cuh"

constexpr int HALVES = WARP / QR_STRIP; /* Each column of a strip has a lane in each half. */

/* Applies a chunk's reflectors to a vector: those of Q', or `backward` those of Q. */
template <typename T>
struct reflection {
    struct memory {
        shared_reflectors<T> strips[2]; /* One loads while the other is applied. */
        double rows[DEVICE_CHUNK_ROWS], sums[QR_STRIP], changes[QR_STRIP];
    };
    const qr_forest &forest;
    memory &shared;
    const qr_task task;
    const bool backward;
    const qr_chunk chunk = forest.plan.chunks[task.chunk];
    const qr_front owner = forest.plan.fronts[chunk.front];
    const int strips = qr_strips(owner.reflectors);
    const int steps = strips - chunk.first_strip;
    const bool last = task.chunk + 1 == owner.first_chunk + owner.chunks;

    __device__ int strip_at(int step) const
    {
        return backward ? strips - 1 - step : chunk.first_strip + step;
    }

    __device__ void start_loading(int step) const
    {
        if (step < steps)
            shared.strips[step % 2].load(static_cast<const T *>(forest.input.storage), owner, chunk,
                                         strip_at(step));
        copy_commit();
    }

    __device__ void apply(const shared_reflectors<T> &with, int strip) const
    {
        const auto [half, j] = split_thread(threadIdx.x, QR_STRIP);
        const bool owns = lane_index() < qr_strip_columns(owner.reflectors, strip);
        double *const top = forest.slots + (owner.first_slot + strip * QR_STRIP + j);
        const double before = owns ? __ldcg(top) : 0;
        double sum = 0;
#pragma unroll 8
        for (int64_t i = half; i < DEVICE_CHUNK_ROWS; i += HALVES)
            sum += with.v.at[i][j] * shared.rows[i];
        sum += __shfl_xor_sync(ALL_LANES, sum, QR_STRIP);
        if (half == 0)
            shared.sums[j] = owns ? before + sum : 0;
        __syncwarp();
        double change = 0;
#pragma unroll
        for (int k = 0; k < QR_STRIP; k++)
            change += (backward ? with.t.at[j][k] : with.t.at[k][j]) * shared.sums[k];
        if (half == 0)
            shared.changes[j] = change;
        if (owns)
            *top = before - change;
        __syncwarp();
#pragma unroll
        for (int pass = 0; pass < DEVICE_CHUNK_ROWS / WARP; pass++) {
            const int i = pass * WARP + lane_index();
            double row = shared.rows[i];
#pragma unroll
            for (int k = 0; k < QR_STRIP; k++)
                row -= with.v.at[i][k] * shared.changes[k];
            shared.rows[i] = row;
        }
    }

    /* Copies this chunk's share of the rows that leave the front to their slots, or back. */
    __device__ void exchange_with_parent() const
    {
        const bool keeps = qr_keeps_stack(&owner);
        const int first = keeps ? owner.first_slot + owner.pivots : chunk.first_slot;
        const int count = !keeps ? chunk.rows : last ? owner.columns - owner.pivots : 0;
#pragma unroll 4
        for (int slot = first + lane_index(); slot < first + count; slot += WARP) {
            const int above = __ldg(&forest.plan.destinations[slot].slot);
            forest.slots[backward ? slot : above] =
                __ldcg(forest.slots + (backward ? above : slot));
        }
        __syncwarp();
    }

    /* A chunk's counter is how many of the front's strips it has left behind. */
    __device__ void run(const qr_counters &counters) const
    {
        const bool follows = backward ? !last : task.chunk > owner.first_chunk;
        watched_counter before = {counters.chunks + task.chunk + (backward ? 1 : -1),
                                  follows ? 0 : INT32_MAX};
        start_loading(0);
        if (!backward) {
            await(counters.children + chunk.front, forest.children[chunk.front].chunks);
        } else if (owner.parent >= 0) {
            await(counters.fronts + owner.parent, forest.plan.fronts[owner.parent].chunks);
            exchange_with_parent();
        }
        for (int i = lane_index(); i < DEVICE_CHUNK_ROWS; i += WARP)
            shared.rows[i] = i < chunk.rows ? __ldcg(forest.slots + chunk.first_slot + i) : 0;

        int reported = 0;
        for (int step = 0; step < steps; step++) {
            const int behind = backward ? step + 1 : chunk.first_strip + step + 1;
            start_loading(step + 1);
            before.await_at_least(behind);
            copy_wait<1>();
            __syncwarp();
            apply(shared.strips[step % 2], strip_at(step));
            report(counters.chunks + task.chunk, behind - reported);
            reported = behind;
        }
        copy_wait<0>();
        for (int i = lane_index(); i < chunk.rows; i += WARP)
            forest.slots[chunk.first_slot + i] = shared.rows[i];
        if (backward) {
            report(counters.chunks + task.chunk, strips - reported);
            report(counters.fronts + chunk.front);
        } else if (owner.parent >= 0) {
            exchange_with_parent();
            report(counters.children + owner.parent);
        }
    }
};

/* Solves for one strip of a front's columns: with R', or `backward` with R. */
template <typename T>
struct substitution {
    struct memory {
        shared_strip<T, QR_STRIP> square;
        double sums[QR_STRIP][QR_STRIP + 1];
    };
    static constexpr int ROWS = QR_STRIP / HALVES; /* of a square, for each lane */
    const qr_forest &forest;
    memory &shared;
    const qr_task task;
    const bool backward;
    const int index = forest.plan.chunks[task.chunk].front;
    const qr_front owner = forest.plan.fronts[index];
    const T *const storage = static_cast<const T *>(forest.input.storage);
    const int32_t *const steps = forest.plan.steps + owner.first_column;
    const int first_row = lane_index() / QR_STRIP * ROWS;
    const int j = lane_index() % QR_STRIP;
    const int column = task.strip * QR_STRIP + j;
    const int pivots = qr_strip_columns(owner.pivots, task.strip);

    /* This lane's entries of the square where two strips meet, or zeros outside R. */
    __device__ void read_square(int row_strip, int column_strip, T (&entries)[ROWS]) const
    {
        const int row = row_strip * QR_STRIP + first_row;
        const int at = column_strip * QR_STRIP + j;
        const T *from = storage + (qr_triangle_origin(&owner, row) + at);
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            entries[i] = row + i < owner.pivots && at < owner.columns
                             ? __ldg(from + i * qr_leading(&owner, row_strip))
                             : 0;
    }

    /* Solves with the square on the diagonal, a column to a lane. Past the pivots it only adds. */
    __device__ double solve_square(double value, double inverse) const
    {
        copy_wait<0>();
        __syncwarp();
#pragma unroll
        for (int n = 0; n < QR_STRIP; n++) {
            const int k = backward ? QR_STRIP - 1 - n : n;
            const double known = __shfl_sync(ALL_LANES, value * inverse, k);
            if (backward ? j < k : j > k)
                value -= (backward ? shared.square.at[j][k] : shared.square.at[k][j]) * known;
        }
        return value * inverse;
    }

    __device__ void go_forward(const qr_counters &counters, double inverse) const
    {
        watched_counter finished = {counters.fronts + index};
        await(counters.children + index, forest.children[index].strips);
        double value = 0;
        if (j < pivots && first_row == 0)
            value = forest.unknowns[steps[column]];
        if (j < pivots)
            for (int use = forest.use_starts[steps[column]] + lane_index() / QR_STRIP;
                 use < forest.use_starts[steps[column] + 1]; use += HALVES)
                value += __ldcg(forest.updates + forest.uses[use]);
        for (int strip = 0; strip < min(task.strip, qr_strips(owner.pivots)); strip++) {
            T entries[ROWS];
            read_square(strip, task.strip, entries);
            finished.await_at_least(strip + 1);
            const int row = strip * QR_STRIP + first_row;
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                if (row + i < owner.pivots)
                    value -= entries[i] * __ldcg(forest.slots + owner.first_slot + row + i);
        }
        value = solve_square(value + __shfl_xor_sync(ALL_LANES, value, QR_STRIP), inverse);
        if (first_row == 0 && column < owner.columns)
            *(j < pivots ? forest.slots + owner.first_slot + column
                         : forest.updates + owner.first_column + column) = value;
        if (pivots > 0)
            report(counters.fronts + index);
        if (owner.parent >= 0)
            report(counters.children + owner.parent);
    }

    __device__ double known_unknown(int at) const
    {
        return at < owner.columns ? __ldcg(forest.unknowns + steps[at]) : 0;
    }

    /* A front's counter is how many of its strips with pivots are solved, or 1 if it has none. */
    __device__ void go_backward(const qr_counters &counters, double inverse) const
    {
        const int pivot_strips = qr_strips(owner.pivots);
        if (owner.parent >= 0)
            await(counters.fronts + owner.parent,
                  max(qr_strips(forest.plan.fronts[owner.parent].pivots), 1));
        double value = j < pivots ? forest.slots[owner.first_slot + column] : known_unknown(column);
        double sums[ROWS] = {};
        const auto add_strip = [&](int strip, auto wait) {
            T entries[ROWS];
            read_square(task.strip, strip, entries);
            wait();
            const double known = known_unknown(strip * QR_STRIP + j);
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                sums[i] += entries[i] * known;
        };
#pragma unroll 4
        for (int strip = pivots > 0 ? qr_strips(owner.columns) - 1 : -1; strip >= pivot_strips;
             strip--)
            add_strip(strip, [] {});
        watched_counter finished = {counters.fronts + index};
        for (int strip = pivot_strips - 1; strip > task.strip; strip--)
            add_strip(strip, [&] { finished.await_at_least(pivot_strips - strip); });
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            shared.sums[first_row + i][j] = sums[i];
        __syncwarp();
#pragma unroll
        for (int k = 0; k < QR_STRIP; k++)
            value -= shared.sums[j][k];
        value = solve_square(value, inverse);
        if (lane_index() < pivots)
            forest.unknowns[steps[column]] = value;
        report(counters.fronts + index);
    }

    __device__ void run(const qr_counters &counters) const
    {
        if (backward && pivots == 0 && task.strip > 0)
            return;
        const int leading = qr_leading(&owner, task.strip);
        const int64_t square =
            pivots > 0 ? qr_triangle_origin(&owner, column - j) + (column - j) : 0;
        shared.square.load(storage + square, leading, pivots, leading);
        copy_commit();
        const double inverse =
            j < pivots ? qr_inverse_pivot(&forest.plan, &forest.input, steps[column]) : 1;
        if (backward)
            go_backward(counters, inverse);
        else
            go_forward(counters, inverse);
    }
};

template <typename Worker>
__global__ static void __launch_bounds__(WARP)
    qr_sweep_kernel(qr_tickets tickets, const __grid_constant__ qr_forest forest)
{
    __shared__ typename Worker::memory shared;
    const qr_counters counters(forest);
    tickets.for_each_task(counters, [&](qr_task task) {
        Worker{forest, shared, task, tickets.backward}.run(counters);
    });
}

template <template <typename> class Worker>
static vesta_status sweep(backend *self, const qr_forest *forest, qr_tickets tickets)
{
    const int64_t counters = qr_counter_count(&forest->plan) - forest->plan.task_count;
    VESTA_TRY(self->runtime->zero(self, forest->counters, counters * int64_t{sizeof(int)}));
    return launch(self, resident_warps(self, tickets.count),
                  forest->input.single ? qr_sweep_kernel<Worker<float>>
                                       : qr_sweep_kernel<Worker<double>>,
                  tickets, *forest);
}

vesta_status qr_fronts_reflect(backend *self, const qr_forest *forest, bool backward)
{
    return sweep<reflection>(self, forest,
                             {forest->chunk_tasks, forest->plan.chunk_count, backward});
}

vesta_status qr_fronts_substitute(backend *self, const qr_forest *forest, bool backward)
{
    return sweep<substitution>(self, forest, {forest->strip_tasks, forest->strip_count, backward});
}
