/*
 * A tile of a front's rows of a panel of vectors, in the registers of one block, and its ways to
 * and from memory. Each warp has its own vectors.
 *
 * In the workspace the vectors of one row lie together, so that any row can be gathered at full
 * speed. The unknowns of the backward sweep replace those of the forward one.
 */
#pragma once

#include "gpu/common/held_strip.cuh"
#include "sweep_order.cuh"

struct panel_job {
    front_forest forest;
    vector_panel vectors;
    sweep_extent extent;
    int width, row_pairs; /* The second is half of the first. */
    double *values;       /* [panels][panel_values()] */
    int *counters;        /* [panels][panel_counters()] */
};

template <bool Backward>
struct panel_tile {
    const panel_job &job;
    const sweep_order<Backward> task;
    const int64_t panel;
    const int vectors =
        static_cast<int>(min(job.vectors.count - panel * PANEL_VECTORS, int64_t{PANEL_VECTORS}));
    double *const values = job.values + panel * panel_values(&job.forest, job.width);
    int *const solved = job.counters + panel * panel_counters(&job.forest); /* by step */
    int *const finished_children = solved + job.forest.columns;             /* by front */
    held_strip<double, TILE / GROUP> tile = {};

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
    /* A vector's entry and its neighbour's in one row of the workspace. */
    __device__ double2 *pair_at(int64_t row, int vector) const
    {
        return reinterpret_cast<double2 *>(values + row * job.width + vector);
    }
    __device__ double2 *rows_after(double2 *pair, int rows) const
    {
        return pair + int64_t{rows} * job.row_pairs;
    }

    /* An FP32 factor scales them on the way in going forward, and on the way out going back. */
    template <typename T, bool Stores>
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

    /* Lane l names the rows of the workspace to add to rows l and l + WARP, or -1 for none. */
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
};
