/*
 * Solves with a sparse QR factor. Each problem is two sweeps, up the tree with Q' or R' and down it
 * with R or Q, which meet in the slots of the pivots' rows. Vectors are always FP64.
 */
#include "qr_sweeps.cuh"

constexpr int HALVES = WARP / QR_STRIP; /* Each column of a strip has a lane in each half. */

/* A chunk's rows of one vector, in shared memory. */
struct vector_rows {
    struct memory {
        double rows[DEVICE_CHUNK_ROWS], sums[QR_STRIP], changes[QR_STRIP];
    };
    using part = double;
    static constexpr int SLOT_LANES = 1;
    const qr_forest &forest;
    memory &shared;
    int64_t panel;

    __device__ void load(const qr_chunk &chunk) const
    {
        for (int i = lane_index(); i < DEVICE_CHUNK_ROWS; i += WARP)
            shared.rows[i] = i < chunk.rows ? __ldcg(forest.slots + chunk.first_slot + i) : 0;
    }

    __device__ void store(const qr_chunk &chunk) const
    {
        for (int i = lane_index(); i < chunk.rows; i += WARP)
            forest.slots[chunk.first_slot + i] = shared.rows[i];
    }

    __device__ part *slot_part(int slot) const
    {
        return forest.slots + slot;
    }

    /* `count` reflectors, whose other rows start at a slot. */
    template <typename T>
    __device__ void reflect(const shared_reflectors<T> &with, int slot, int count,
                            bool backward) const
    {
        const auto [half, j] = split_thread(threadIdx.x, QR_STRIP);
        const bool owns = lane_index() < count;
        double *const top = forest.slots + (slot + j);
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
};

template <typename T>
using vector_reflection = reflection<T, vector_rows>;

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
    const int64_t panel;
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

vesta_status qr_fronts_reflect(backend *self, const qr_forest *forest, bool backward)
{
    return sweep<vector_reflection>(self, forest,
                                    {forest->chunk_tasks, forest->plan.chunk_count, backward});
}

vesta_status qr_fronts_substitute(backend *self, const qr_forest *forest, bool backward)
{
    return sweep<substitution>(self, forest, {forest->strip_tasks, forest->strip_count, backward});
}
