/*
 * Forward and back substitution for many vectors, as products on the FP64 tensor cores. A sweep is
 * one launch of the tasks of front_solve.cu, each repeated for every panel of vectors.
 *
 * A task holds a tile of rows in registers, and each warp has its own vectors, so only L is shared.
 * Strips of L and of the unknowns that they multiply pass through shared memory. The last strips of
 * L are the diagonal tile, whose unknowns the warp solves for as it goes.
 *
 * In the workspace the vectors of one row lie together, so that any row can be gathered at full
 * speed. The unknowns of the backward sweep replace those of the forward one.
 */
#include "gpu/common/held_strip.cuh"
#include "sweep_order.cuh"

constexpr int DEPTH = 16; /* Of a strip, in places. */
constexpr int STAGES = 3; /* Two strips load while one is multiplied. */
constexpr int PANEL_WARPS = PANEL_VECTORS / HELD_COLUMNS;
constexpr int PANEL_THREADS = PANEL_WARPS * WARP;
constexpr int PANELS_PER_SM = 3; /* Leaves each thread registers for a tile and a child's update. */

/* The padding spreads a warp's tensor-core operands over all banks. */
template <typename T>
struct panel_stage {
    double2 known[DEPTH][PANEL_VECTORS / 2 + 1];
    T factor[DEPTH][TILE + 16 / sizeof(T)];
};

struct panel_job {
    front_forest forest;
    vector_panel vectors;
    sweep_extent extent;
    int width, row_pairs; /* The second is half of the first. */
    double *values;       /* [panels][panel_values()] */
    int *counters;        /* [panels][panel_counters()] */
};

template <typename T, bool Backward>
struct panel_worker {
    const panel_job &job;
    panel_stage<T> *const stages;
    const sweep_order<Backward> task;
    const int64_t panel;
    const int vectors =
        static_cast<int>(min(job.vectors.count - panel * PANEL_VECTORS, int64_t{PANEL_VECTORS}));
    double *const values = job.values + panel * panel_values(&job.forest, job.width);
    int *const solved = job.counters + panel * panel_counters(&job.forest); /* by step */
    int *const finished_children = solved + job.forest.columns;             /* by front */
    held_strip<double, TILE / GROUP> tile = {};
    int solved_tiles = 0;  /* The places in this many tiles are known to be solved. */
    int32_t next_step = 0; /* That of place lane() % DEPTH in the next strip to load. */

    __device__ static int lane()
    {
        return static_cast<int>(threadIdx.x % WARP);
    }
    __device__ static int warp()
    {
        return static_cast<int>(threadIdx.x / WARP);
    }
    /* The first of the two neighbouring vectors that are this thread's columns of the tile. */
    __device__ static int own_vector()
    {
        return static_cast<int>(threadIdx.x / 4 * 2);
    }
    __device__ bool warp_has_vectors() const
    {
        return warp() * HELD_COLUMNS < vectors;
    }
    __device__ panel_stage<T> &stage_of(unsigned strip) const
    {
        return stages[strip % STAGES];
    }
    /* A vector's entry and its neighbour's in one row of the workspace. */
    __device__ double2 *pair_at(int64_t row, int vector) const
    {
        return reinterpret_cast<double2 *>(values + row * job.width + vector);
    }
    __device__ double2 *rows_after(double2 *pair, int rows) const
    {
        return pair + int64_t{rows} * job.row_pairs;
    }

    /* The caller's vectors are scaled on the way in going forward, and on the way out going back.
     */
    template <bool Stores>
    __device__ void exchange_with_caller()
    {
        const int64_t leading = job.vectors.leading;
        double *given = job.vectors.values + (panel * PANEL_VECTORS + own_vector()) * leading;
        const auto column_of = [&](int i) {
            return i < task.pivots() ? __ldg(job.forest.order + task.node.first_pivot +
                                             task.row_at(task.first + i))
                                     : -1;
        };
        const int32_t columns[2] = {column_of(lane()), column_of(lane() + WARP)};
        tile.for_rows([&](int i, double &first, double &second) {
            const int32_t column =
                __shfl_sync(ALL_LANES, i < WARP ? columns[0] : columns[1], i % WARP);
            const bool has[2] = {column >= 0 && own_vector() < vectors,
                                 column >= 0 && own_vector() + 1 < vectors};
            const bool scales = sizeof(T) < sizeof(double) && Stores == Backward;
            const double scale = scales && has[0] ? __ldg(job.forest.scales + column) : 1;
            if constexpr (Stores) {
                if (has[0])
                    given[column] = first * scale;
                if (has[1])
                    given[column + leading] = second * scale;
            } else {
                first = has[0] ? given[column] * scale : 0;
                second = has[1] ? given[column + leading] * scale : 0;
            }
        });
    }

    /* Adds rows of the workspace. Lane l gives those for the rows l and l + WARP, or negative ones.
     */
    __device__ void add_rows(int64_t origin, int2 sources)
    {
        double2 *const pairs = pair_at(origin, own_vector());
        tile.for_rows([&](int i, double &first, double &second) {
            const int source = __shfl_sync(ALL_LANES, i < WARP ? sources.x : sources.y, i % WARP);
            const double2 pair = source >= 0 && own_vector() < vectors
                                     ? __ldcg(rows_after(pairs, source))
                                     : double2{0, 0};
            first += pair.x;
            second += pair.y;
        });
    }

    __device__ void add_halfway()
    {
        const auto row_of = [&](int i) { return i < task.rows ? task.row_at(task.first + i) : -1; };
        add_rows(task.node.first_pivot, {row_of(lane()), row_of(lane() + WARP)});
    }

    /* Each child is looked up while the one before it is awaited or added. */
    __device__ void add_children(int index)
    {
        const tiled_front &node = task.node;
        int64_t boundary = 0;
        int2 places = {};
        for (int k = -1; k < node.child_count; k++) {
            const int64_t origin = job.forest.columns + boundary;
            const int2 sources = places;
            if (k + 1 < node.child_count) {
                const int32_t *map =
                    job.forest.maps + node.maps + int64_t{k + 1} * node.rows + task.first + lane();
                boundary = job.forest.schedule.children[node.first_child + k + 1].boundary;
                places = {lane() < task.rows ? __ldg(map) : -1,
                          lane() + WARP < task.rows ? __ldg(map + WARP) : -1};
            }
            if (k >= 0)
                add_rows(origin, sources);
            else if (node.child_count > 0)
                await(finished_children + index, node.child_tiles);
        }
    }

    /* Neighbouring threads read neighbouring entries, which going backward are along the places. */
    __device__ void load_factor(int strip) const
    {
        if (strip * DEPTH >= task.end)
            return;
        constexpr int ROW_STEP = Backward ? PANEL_THREADS / DEPTH : 0;
        constexpr int PLACE_STEP = Backward ? 0 : PANEL_THREADS / TILE;
        const int thread = static_cast<int>(threadIdx.x);
        int i = Backward ? 2 * warp() + thread / GROUP % 2 : thread % TILE;
        int k = Backward ? lane() / DEPTH * GROUP + thread % GROUP : thread / TILE;
        const T *from =
            static_cast<const T *>(job.forest.factor) + task.entry_at(i, strip * DEPTH + k);
        const int64_t stride = int64_t{PLACE_STEP - ROW_STEP} * task.node.leading;
        panel_stage<T> &to = stage_of(strip);
#pragma unroll
        for (int n = 0; n < DEPTH * TILE / PANEL_THREADS; n++) {
            copy_start_number(&to.factor[k][i], from,
                              i < task.rows && task.multiplies(strip * DEPTH + k));
            i += ROW_STEP;
            k += PLACE_STEP;
            from += stride;
        }
    }

    /*
     * A solved place implies that all before it are. The first lane waits for the last place of one
     * tile, and the others look at later tiles, to spare the warp from asking again.
     */
    __device__ void await_tile(int wanted)
    {
        if (wanted < solved_tiles)
            return;
        const int known = min(task.first, task.end);
        const int place = min((wanted + lane() + 1) * TILE, known) - 1;
        const int *flag = solved + task.step_at(job.forest, place);
        const int seen = acquire_at_least(flag, lane() == 0 ? 1 : 0);
        const unsigned unsolved = __ballot_sync(ALL_LANES, seen == 0);
        solved_tiles = wanted + (unsolved ? __ffs(static_cast<int>(unsolved)) - 1 : WARP);
        __syncwarp();
    }

    __device__ void look_up_steps(int strip)
    {
        const int place = strip * DEPTH + lane() % DEPTH;
        next_step = task.multiplies(place) ? task.step_at(job.forest, place) : -1;
    }

    __device__ void load_known(int strip)
    {
        if (strip * DEPTH >= min(task.first, task.end))
            return;
        await_tile(strip * DEPTH / TILE);
#pragma unroll
        for (int n = 0; n < DEPTH / PANEL_WARPS; n++) {
            const int k = n * PANEL_WARPS + warp();
            const int32_t step = __shfl_sync(ALL_LANES, next_step, k);
            copy_start(&stage_of(strip).known[k][lane()], rows_after(pair_at(0, 2 * lane()), step),
                       step >= 0 && 2 * lane() < vectors);
        }
        look_up_steps(strip + 1);
    }

    /* Waits for a strip, and starts loading into the stage that the one before it has left. */
    template <bool LoadsKnown>
    __device__ const panel_stage<T> &take(int strip)
    {
        copy_wait<STAGES - 2>();
        __syncthreads();
        load_factor(strip + STAGES - 1);
        if constexpr (LoadsKnown)
            load_known(strip + STAGES - 1);
        copy_commit();
        return stage_of(strip);
    }

    __device__ void subtract_known(const panel_stage<T> &stage)
    {
        held_strip<double, DEPTH / GROUP> terms;
        terms.for_rows([&](int k, double &first, double &second) {
            const double2 pair = stage.known[k][own_vector() / 2];
            first = -pair.x;
            second = -pair.y;
        });
        const auto factor = [&](int i, int k) -> double { return stage.factor[k][i]; };
        if (task.rows > TILE / 2)
            tile.add_product(factor, terms);
        else
            tile.add_product(factor, terms, [](int group) { return group < TILE / 2 / GROUP; });
    }

    /* The columns past the pivots were loaded as zeros, so those rows only receive. */
    __device__ void solve_group(const panel_stage<T> &stage, int group)
    {
        const auto lower = [&](int i, int k) -> double { return stage.factor[k % DEPTH][i]; };
        tile.substitute(group, lower, [&](int i) { return i < task.pivots() ? lower(i, i) : 1; });
        tile.add_product([&](int i, int k) { return lower(i, group * GROUP + k); },
                         tile.negated(group), [&](int later) { return later > group; });
    }

    __device__ void sweep()
    {
        const int first_strip = task.begin / DEPTH;
        for (int strip = first_strip; strip < first_strip + STAGES - 1; strip++) {
            load_known(strip);
            copy_commit();
        }
        for (int strip = first_strip; strip * DEPTH < min(task.first, task.end); strip++)
            if (const panel_stage<T> &stage = take<true>(strip); warp_has_vectors())
                subtract_known(stage);
#pragma unroll
        for (int own = 0; own < TILE / DEPTH; own++) {
            if (own * DEPTH >= task.pivots())
                break;
            const panel_stage<T> &stage = take<false>(task.first / DEPTH + own);
#pragma unroll
            for (int group = own * DEPTH / GROUP; group < (own + 1) * DEPTH / GROUP; group++)
                if (warp_has_vectors() && group * GROUP < task.pivots())
                    solve_group(stage, group);
        }
    }

    /* A front's tile row r counts r + 1 for its parent: as many as the factorization's tasks do. */
    __device__ void store_and_report()
    {
        const tiled_front &node = task.node;
        const int64_t top = task.row_at(task.first);
        double2 *const unknowns = pair_at(node.first_pivot + top, own_vector());
        double2 *const updates =
            pair_at(job.forest.columns + node.boundary + top - node.pivots, own_vector());
        const int rows = own_vector() < vectors ? task.rows : 0;
        tile.for_rows([&](int i, double first, double second) {
            double2 *to =
                rows_after(Backward || i < task.pivots() ? unknowns : updates, Backward ? -i : i);
            if (i < rows)
                __stcg(to, double2{first, second});
        });
        __syncthreads();
        const int thread = static_cast<int>(threadIdx.x);
        if (thread < task.pivots())
            release_add(solved + node.first_pivot + task.row_at(task.first + thread), 1);
        if (!Backward && thread == TILE && node.parent >= 0)
            release_add(finished_children + node.parent, task.first / TILE + 1);
    }

    __device__ void run(int index)
    {
        const int first_strip = task.begin / DEPTH;
        for (int strip = first_strip; strip < first_strip + STAGES - 1; strip++)
            load_factor(strip);
        look_up_steps(first_strip);
        if (Backward && job.extent == SWEEP_BOTH_WAYS)
            add_halfway();
        else if (task.pivots() > 0)
            exchange_with_caller<false>();
        if constexpr (!Backward)
            add_children(index);
        sweep();
        store_and_report();
        if (Backward || (job.extent == SWEEP_FORWARD && task.pivots() > 0))
            exchange_with_caller<true>();
    }
};

template <typename T, bool Backward>
__global__ static void __launch_bounds__(PANEL_THREADS, PANELS_PER_SM)
    panel_kernel(const __grid_constant__ ticket_range range, const __grid_constant__ panel_job job)
{
    auto *stages = static_cast<panel_stage<T> *>(dynamic_shared());
    range.for_each_ticket([&](tile_task task, int64_t panel) {
        panel_worker<T, Backward> worker = {
            job, stages, {job.forest.schedule.fronts[task.front], task.row}, panel};
        worker.run(task.front);
    });
}

template <typename T, bool Backward>
static vesta_status sweep_panels(backend *self, const panel_job &job, int64_t panels)
{
    constexpr int bytes = STAGES * sizeof(panel_stage<T>);
    const int64_t counters = panels * panel_counters(&job.forest);
    VESTA_TRY(self->runtime->zero(self, job.counters, counters * int64_t{sizeof(int)}));
    VESTA_TRY(allow_shared_bytes(self, panel_kernel<T, Backward>, bytes));
    const launch_shape resident = {int64_t{self->properties.multiprocessors} * PANELS_PER_SM,
                                   PANEL_THREADS, bytes};
    return run_tasks(self, sweep_tasks(&job.forest, Backward ? SWEEP_BACKWARD : SWEEP_FORWARD),
                     job.forest.wave_by_wave, panels,
                     {reinterpret_cast<unsigned *>(job.counters + counters - 1)}, resident,
                     panel_kernel<T, Backward>, job);
}

vesta_status fronts_solve_panels(backend *self, const front_forest *forest, double *workspace,
                                 sweep_extent extent, vector_panel vectors)
{
    const int width = panel_width(vectors.count);
    const int64_t panels = divide_up(vectors.count, PANEL_VECTORS);
    int *counters = reinterpret_cast<int *>(workspace + panels * panel_values(forest, width));
    const panel_job job = {*forest, vectors, extent, width, width / 2, workspace, counters};
    if (extent != SWEEP_BACKWARD)
        VESTA_TRY((forest->single ? sweep_panels<float, false>
                                  : sweep_panels<double, false>)(self, job, panels));
    if (extent != SWEEP_FORWARD)
        VESTA_TRY((forest->single ? sweep_panels<float, true>
                                  : sweep_panels<double, true>)(self, job, panels));
    return VESTA_OK;
}
