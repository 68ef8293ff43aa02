/*
 * Supernodal selected inversion by Takahashi's recurrence: Erisman and Tinney, "On computing
 * certain elements of the inverse of a sparse matrix", CACM 18, 1975. front_inverse.h has the
 * formulas. A task sums one tile in registers and writes it once.
 */
#include "front_inverse.h"

#include "tile_product.cuh"

constexpr int INVERTERS_PER_SM = 3; /* Leaves each thread registers for a tile and its loads. */

union inverse_memory {
    product_stages pipeline;
    struct {
        strip<double> summed, solved, diagonal[TILE_STRIPS];
    } solving;
    int32_t parent_rows[2 * TILE]; /* of the tile's rows, then of its columns */
};

struct inverse_job {
    inverse_forest forest;
    const double *factor;
    double *inverse;
    int *finished_tasks;   /* [fronts] from V2 on; a stage counts only after those it waits for */
    int *finished_tiles;   /* [tile rows] of V1, from the diagonal */
    int *finished_readers; /* [depths] of that depth's corners */
};

__device__ static int tasks_before(const inverse_front &node, int end)
{
    int64_t count = 0;
#pragma unroll
    for (int stage = STAGE_V2; stage < end; stage++)
        count += stage_tasks(&node, static_cast<inverse_stage>(stage));
    return static_cast<int>(count);
}

struct tile_inverter {
    const inverse_job &job;
    inverse_memory &shared;
    const int index;
    const inverse_front node;
    const int top, left;
    negated_tile<double> tile;

    __device__ int64_t leading() const
    {
        return inverse_leading(node.pivots);
    }
    __device__ double *panel_at(double *panels, int row, int column) const
    {
        return panels + node.panel + row + column * leading();
    }
    __device__ tile_rows panel_rows(double *panels, int row, int column) const
    {
        return {panel_at(panels, row, column), leading(), node.pivots - row};
    }
    __device__ tile_rows factor_rows(int row, int column, int end) const
    {
        return {job.factor + node.factor + row + int64_t{column} * node.factor_leading,
                node.factor_leading, end - row};
    }
    __device__ void add_product(tile_rows a, tile_rows b, int depth)
    {
        add_tile_product(tile, shared.pipeline, a, b, depth);
    }
    __device__ int *tiles_of(int row) const
    {
        return job.finished_tiles + node.first_tile_row + row / TILE;
    }
    __device__ void await_v1(int row) const
    {
        await(tiles_of(row), tiles_across(node.pivots) - row / TILE);
    }

    /* Writes entry (i, j) of the tile to row j and column i: panels are wide, and tiles tall. */
    __device__ void store_transposed(double *panels, double sign)
    {
        double *target = panel_at(panels, left, node.pivots + top);
        tile.for_entries([&](int i, int j, double entry) {
            if (top + i < node.boundary_rows && left + j < node.pivots)
                target[j + i * leading()] = sign * entry;
        });
    }

    __device__ void store_symmetric(double *square, int size)
    {
        const int64_t stride = inverse_leading(size);
        tile.for_entries([&](int i, int j, double entry) {
            if (top + i >= size || left + j > top + i)
                return;
            square[left + j + (top + i) * stride] = entry;
            square[top + i + (left + j) * stride] = entry;
        });
    }

    __device__ void load_diagonal(int pivots)
    {
        const tile_rows diagonal = factor_rows(left, left, node.pivots);
        for (int k = 0; k * STRIP < pivots; k++)
            diagonal.load(shared.solving.diagonal[k], k * STRIP, pivots);
        copy_commit();
        copy_wait<0>();
    }

    __device__ void solve_strip(int k, int count)
    {
        tile.spill(k, shared.solving.summed);
        __syncthreads();
        if (const int i = static_cast<int>(threadIdx.x); i < TILE) {
            double row[STRIP];
#pragma unroll
            for (int j = 0; j < STRIP; j++)
                row[j] = shared.solving.summed.columns[j][i];
            solve_row(row, shared.solving.diagonal[k], k * STRIP);
            double *target = panel_at(job.forest.transforms, top + i, left + k * STRIP);
#pragma unroll
            for (int j = 0; j < STRIP; j++) {
                shared.solving.solved.columns[j][i] = row[j];
                if (j < count && top + i < node.pivots)
                    target[j * leading()] = row[j];
            }
        }
        __syncthreads();
    }

    /* Solves V1 L11' = I, taking the tiles to the left as they are finished. */
    __device__ void compute_v1()
    {
        tile.for_entries(
            [&](int i, int j, double &entry) { entry = top + i == left + j ? -1 : 0; });
        for (int first = top, end = 0; first < left; first = end) {
            end = top + TILE * await(tiles_of(top), (first - top) / TILE + 1);
            add_product(panel_rows(job.forest.transforms, top, first),
                        factor_rows(left, first, node.pivots), end - first);
        }
        const int pivots = min(TILE, node.pivots - left);
        load_diagonal(pivots);
        for (int k = 0; k * STRIP < pivots; k++) {
            solve_strip(k, min(STRIP, pivots - k * STRIP));
            if ((k + 1) * STRIP < pivots)
                tile.subtract(shared.solving.solved, shared.solving.diagonal[k],
                              [&](int group) { return group * tile.GROUP >= (k + 1) * STRIP; });
        }
    }

    __device__ void compute_v2()
    {
        await_v1(left);
        add_product(factor_rows(node.pivots + top, left, node.pivots + node.boundary_rows),
                    panel_rows(job.forest.transforms, left, left), node.pivots - left);
        store_transposed(job.forest.transforms, -1);
    }

    __device__ void copy_z22()
    {
        const inverse_front parent = job.forest.fronts[node.parent];
        const int thread = static_cast<int>(threadIdx.x);
        const int row =
            min(thread < TILE ? top + thread : left + thread - TILE, node.boundary_rows - 1);
        shared.parent_rows[thread] = job.forest.parent_rows[node.boundary + row];
        if (node.depth >= 2)
            await(job.finished_readers + node.depth - 2, node.earlier_readers);
        await(job.finished_tasks + node.parent, tasks_before(parent, INVERSE_STAGES));
        const int64_t panel_leading = inverse_leading(parent.pivots);
        const int64_t corner_leading = inverse_leading(parent.boundary_rows);
        tile.for_entries([&](int i, int j, double &entry) {
            const int later = max(shared.parent_rows[i], shared.parent_rows[TILE + j]);
            const int earlier = min(shared.parent_rows[i], shared.parent_rows[TILE + j]);
            entry = *(earlier < parent.pivots
                          ? job.inverse + parent.panel + earlier + later * panel_leading
                          : job.forest.corners + parent.corner + (earlier - parent.pivots) +
                                (later - parent.pivots) * corner_leading);
        });
        store_symmetric(job.forest.corners + node.corner, node.boundary_rows);
    }

    __device__ void compute_z12()
    {
        await(job.finished_tasks + index, tasks_before(node, STAGE_Z12));
        add_product({job.forest.corners + node.corner + top, inverse_leading(node.boundary_rows),
                     node.boundary_rows - top},
                    panel_rows(job.forest.transforms, left, node.pivots), node.boundary_rows);
        store_transposed(job.inverse, 1);
    }

    __device__ void compute_z11()
    {
        await_v1(top);
        if (left != top)
            await_v1(left);
        add_product(panel_rows(job.forest.transforms, top, top),
                    panel_rows(job.forest.transforms, left, top), node.pivots - top);
        await(job.finished_tasks + index, tasks_before(node, STAGE_Z11));
        add_product(panel_rows(job.forest.transforms, top, node.pivots),
                    panel_rows(job.inverse, left, node.pivots), node.boundary_rows);
        store_symmetric(job.inverse + node.panel, node.pivots);
    }

    __device__ void report(int stage) const
    {
        release_add(stage == STAGE_V1 ? tiles_of(top) : job.finished_tasks + index, 1);
        if (stage == STAGE_Z22 || stage == STAGE_Z12)
            release_add(job.finished_readers + node.depth - (stage == STAGE_Z22), 1);
    }
};

__global__ static void __launch_bounds__(TILE_THREADS, INVERTERS_PER_SM)
    invert_kernel(const __grid_constant__ ticket_range range,
                  const __grid_constant__ inverse_job job)
{
    auto &shared = *static_cast<inverse_memory *>(dynamic_shared());
    range.for_each_ticket([&](tile_task task, unsigned) {
        const int index = task.front / INVERSE_STAGES;
        const int stage = task.front % INVERSE_STAGES;
        tile_inverter worker = {
            job, shared, index, job.forest.fronts[index], task.row * TILE, task.column * TILE, {}};
        if (stage == STAGE_V1)
            worker.compute_v1();
        else if (stage == STAGE_V2)
            worker.compute_v2();
        else if (stage == STAGE_Z22)
            worker.copy_z22();
        else if (stage == STAGE_Z12)
            worker.compute_z12();
        else
            worker.compute_z11();
        __syncthreads();
        if (threadIdx.x == 0)
            worker.report(stage);
    });
}

vesta_status fronts_invert(backend *self, const inverse_forest *forest, const front_forest *factor,
                           double *inverse)
{
    int *counters = forest->counters;
    VESTA_TRY(self->runtime->zero(self, counters, inverse_counters(forest) * int64_t{sizeof(int)}));
    int *tile_counters = counters + 1 + forest->front_count;
    const inverse_job job = {*forest,       static_cast<const double *>(factor->factor),
                             inverse,       counters + 1,
                             tile_counters, tile_counters + forest->tile_rows};
    constexpr int bytes = sizeof(inverse_memory);
    VESTA_TRY(allow_shared_bytes(self, invert_kernel, bytes));
    const launch_shape resident = {int64_t{self->properties.multiprocessors} * INVERTERS_PER_SM,
                                   TILE_THREADS, bytes};
    return run_tasks(self, forest->tasks, factor->wave_by_wave, 1,
                     {reinterpret_cast<unsigned *>(counters)}, resident, invert_kernel, job);
}
