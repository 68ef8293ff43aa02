/*
 * The sweeps of qr_solve.cu for panels of vectors, as products on the FP64 tensor cores. A warp
 * holds its rows of a panel in registers, as the factorization holds a strip of the matrix.
 */
#include "qr_sweeps.cuh"

static_assert(int{QR_PANEL} == HELD_COLUMNS, "a panel is a held strip");

using held_square = held_strip<double, STRIP_GROUPS>;

/* One panel's part of an array. A lane's two columns of a strip are neighbours in each row. */
struct panel_rows {
    double2 *values;

    __device__ panel_rows(double *array, int64_t rows, int64_t panel)
        : values(reinterpret_cast<double2 *>(array + panel * rows * QR_PANEL))
    {
    }
    __device__ double2 *own_pair(int64_t row) const
    {
        return values + row * (QR_PANEL / 2) + lane_index() / 4;
    }

    /* Row i of the strip is row_of(i) of the array, or zero if that is negative. */
    template <int Groups, typename RowOf>
    __device__ void load(held_strip<double, Groups> &strip, RowOf row_of) const
    {
        strip.for_rows([&](int i, double &first, double &second) {
            const int row = row_of(i);
            const double2 pair = row >= 0 ? __ldcg(own_pair(row)) : double2{0, 0};
            first = pair.x;
            second = pair.y;
        });
    }

    template <int Groups, typename RowOf>
    __device__ void store(held_strip<double, Groups> &strip, RowOf row_of) const
    {
        strip.for_rows([&](int i, double first, double second) {
            if (const int row = row_of(i); row >= 0)
                __stcg(own_pair(row), double2{first, second});
        });
    }
};

/* As a `row_of`: the first `count` rows lie together. */
struct rows_from {
    int first, count;

    __device__ int operator()(int i) const
    {
        return i < count ? first + i : -1;
    }
};

/* A chunk's rows of a panel. */
struct held_rows {
    struct memory {
    };
    using part = double2;
    static constexpr int SLOT_LANES = QR_PANEL / 2;
    const qr_forest &forest;
    memory &unused;
    int64_t panel;
    const panel_rows slots = {forest.slots, forest.plan.slot_count, panel};
    held_strip<double, ROW_GROUPS> tile = {};

    __device__ void load(const qr_chunk &chunk)
    {
        slots.load(tile, rows_from{chunk.first_slot, chunk.rows});
    }

    __device__ void store(const qr_chunk &chunk)
    {
        slots.store(tile, rows_from{chunk.first_slot, chunk.rows});
        __syncwarp(); /* Other lanes copy these rows to the parent. */
    }

    __device__ part *slot_part(int64_t slot) const
    {
        return slots.values + slot * SLOT_LANES + lane_index() % SLOT_LANES;
    }

    /* For the tile C and rows B from `slot`:  Y = T' (B + V'C),  B -= Y,  C -= V Y.  Q takes T. */
    template <typename T>
    __device__ void reflect(const shared_reflectors<T> &with, int slot, int count, bool backward)
    {
        held_square top;
        slots.load(top, rows_from{slot, count});
        held_square sums = {};
        held_square changes = {};
        sums.add_product([&](int i, int k) -> double { return with.v.at[k][i]; }, tile);
        sums.add(top);
        changes.add_product(
            [&](int i, int k) -> double { return -with.t.at[backward ? i : k][backward ? k : i]; },
            sums);
        top.add(changes);
        slots.store(top, rows_from{slot, count});
        tile.add_product([&](int i, int k) -> double { return with.v.at[i][k]; }, changes);
    }
};

template <typename T>
using panel_reflection = reflection<T, held_rows>;

/*
 * Solves for one strip of a front's columns: with R', or `backward` with R. Going backward the
 * strip is held in reverse, so that both are a forward substitution.
 */
template <typename T>
struct panel_substitution {
    static constexpr int BATCH = 4; /* Squares of R that load at once. */
    struct memory {
        shared_strip<T, QR_STRIP> diagonal, squares[BATCH];
        double inverses[QR_STRIP];
    };
    const qr_forest &forest;
    memory &shared;
    const qr_task task;
    const bool backward;
    const int64_t panel;
    const int index = forest.plan.chunks[task.chunk].front;
    const qr_front owner = forest.plan.fronts[index];
    const int32_t *const steps = forest.plan.steps + owner.first_column;
    const int left = task.strip * QR_STRIP;
    const int pivots = qr_strip_columns(owner.pivots, task.strip);
    const int pivot_strips = qr_strips(owner.pivots);
    const panel_rows slots = {forest.slots, forest.plan.slot_count, panel};
    const panel_rows unknowns = {forest.unknowns, forest.plan.step_count, panel};
    const panel_rows updates = {forest.updates, forest.plan.column_count, panel};
    held_square values = {};

    /* The place in the strip of a row that is held. */
    __device__ int place(int i) const
    {
        return backward ? QR_STRIP - 1 - i : i;
    }
    __device__ int step_of(int column) const
    {
        return column < owner.columns ? __ldg(steps + column) : -1;
    }
    __device__ int slot_of(int column) const
    {
        return column < owner.pivots ? owner.first_slot + column : -1;
    }

    /* The square where the task's strip meets another, with zeros outside R. */
    __device__ void load_square(shared_strip<T, QR_STRIP> &to, int other) const
    {
        const int row_strip = min(task.strip, other);
        const int column_strip = max(task.strip, other);
        const int rows = qr_strip_columns(owner.pivots, row_strip);
        const int64_t first = rows > 0 ? qr_triangle_origin(&owner, row_strip * QR_STRIP) +
                                             int64_t{column_strip} * QR_STRIP
                                       : 0;
        to.load(static_cast<const T *>(forest.input.storage) + first, qr_leading(&owner, row_strip),
                rows, qr_leading(&owner, column_strip));
    }

    /* The entry of a square by which the kth unknown of the other strip enters held row i. */
    __device__ double entry(const shared_strip<T, QR_STRIP> &square, int i, int k) const
    {
        return square.at[backward ? place(i) : k][backward ? k : i];
    }

    /* Takes the first `count` strips in the sweep's order. A front's counter is of pivot strips. */
    __device__ void subtract_strips(const qr_counters &counters, int count)
    {
        watched_counter finished = {counters.fronts + index};
        const panel_rows solved = backward ? panel_rows(unknowns) : panel_rows(slots);
        const auto strip_at = [&](int n) { return backward ? task.strip + count - n : n; };
        for (int done = 0; done < count; done += BATCH) {
            held_square known[BATCH];
            for (int n = 0; n < min(BATCH, count - done); n++)
                load_square(shared.squares[n], strip_at(done + n));
            copy_commit();
#pragma unroll
            for (int n = 0; n < BATCH; n++) {
                const int strip = strip_at(done + n);
                const bool present = done + n < count;
                finished.await_at_least(!present ? 0 : backward ? pivot_strips - strip : strip + 1);
                solved.load(known[n], [&](int k) {
                    const int column = strip * QR_STRIP + k;
                    return !present ? -1 : backward ? step_of(column) : slot_of(column);
                });
            }
            copy_wait<0>();
            __syncwarp();
#pragma unroll
            for (int n = 0; n < BATCH; n++)
                if (done + n < count)
                    values.add_product(
                        [&](int i, int k) { return -entry(shared.squares[n], i, k); }, known[n]);
            __syncwarp();
        }
    }

    /* Past the pivots, rows only receive going forward, and are only known going backward. */
    __device__ void solve_diagonal()
    {
        const auto lower = [&](int i, int k) { return entry(shared.diagonal, i, place(k)); };
        const auto inverse = [&](int i) { return shared.inverses[place(i)]; };
        copy_wait<0>();
        __syncwarp();
        values.substitute(0, lower, inverse);
        values.add_product(lower, values.negated(0), [](int group) { return group > 0; });
        values.substitute(1, lower, inverse);
    }

    __device__ void add_updates()
    {
        values.for_rows([&](int i, double &first, double &second) {
            if (i >= pivots)
                return;
            const int32_t *uses = forest.use_starts + step_of(left + i);
#pragma unroll 4
            for (int use = uses[0]; use < uses[1]; use++) {
                const double2 pair = __ldcg(updates.own_pair(__ldg(forest.uses + use)));
                first += pair.x;
                second += pair.y;
            }
        });
        __syncwarp();
    }

    __device__ void go_forward(const qr_counters &counters)
    {
        unknowns.load(values, [&](int i) { return i < pivots ? step_of(left + i) : -1; });
        await(counters.children + index, forest.children[index].strips);
        add_updates();
        subtract_strips(counters, min(task.strip, pivot_strips));
        solve_diagonal();
        slots.store(values, [&](int i) { return slot_of(left + i); });
        updates.store(values, [&](int i) {
            return i >= pivots && left + i < owner.columns ? owner.first_column + left + i : -1;
        });
        if (pivots > 0)
            report(counters.fronts + index);
        if (owner.parent >= 0)
            report(counters.children + owner.parent);
    }

    __device__ void go_backward(const qr_counters &counters)
    {
        slots.load(values, [&](int i) { return slot_of(left + place(i)); });
        if (owner.parent >= 0)
            await(counters.fronts + owner.parent,
                  max(qr_strips(forest.plan.fronts[owner.parent].pivots), 1));
        held_square boundary;
        unknowns.load(boundary,
                      [&](int i) { return place(i) < pivots ? -1 : step_of(left + place(i)); });
        subtract_strips(counters, pivots > 0 ? qr_strips(owner.columns) - 1 - task.strip : 0);
        values.add(boundary);
        solve_diagonal();
        unknowns.store(values,
                       [&](int i) { return place(i) < pivots ? step_of(left + place(i)) : -1; });
        report(counters.fronts + index);
    }

    __device__ void run(const qr_counters &counters)
    {
        if (backward && pivots == 0 && task.strip > 0)
            return;
        load_square(shared.diagonal, task.strip);
        copy_commit();
        if (const int j = lane_index(); j < QR_STRIP)
            shared.inverses[j] =
                j < pivots ? qr_inverse_pivot(&forest.plan, &forest.input, steps[left + j]) : 1;
        if (backward)
            go_backward(counters);
        else
            go_forward(counters);
    }
};

vesta_status qr_panels_reflect(backend *self, const qr_forest *forest, int panels, bool backward)
{
    return sweep<panel_reflection>(
        self, forest, {forest->chunk_tasks, forest->plan.chunk_count, backward, panels});
}

vesta_status qr_panels_substitute(backend *self, const qr_forest *forest, int panels, bool backward)
{
    return sweep<panel_substitution>(self, forest,
                                     {forest->strip_tasks, forest->strip_count, backward, panels});
}
