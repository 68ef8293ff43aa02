/* Builds an implicit_plan. A general matrix needs no sorting beyond that of its own index. */
#include "formulas/partition.h"
#include "formulas/triangles.h"
#include "gpu/matrix/cells.cuh"
#include "gpu/matrix/lists.cuh"
#include "implicit.h"

constexpr int64_t LONGEST_SEGMENT = 128; /* A longer one would keep its warp's other lanes idle. */
constexpr int64_t MOST_LANES = 32;
constexpr int MOST_WARP_SEGMENTS = 1024; /* One warp would keep the device waiting to join more. */

/* Lists each cell of a symmetric matrix under both its blocks, unless one of them is constant. */
static vesta_status list_both_triangles(implicit_schur *self, int32_t *first_cells)
{
    const block_pattern pattern = self->matrix->pattern;
    const block_partition partition = self->plan.partition;
    const int32_t *cell_rows = self->matrix->index->cell_rows;
    if (pattern.cells > MAX_INDEX / 2)
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "%d cells are more than the limit of %d for an iterative method on a "
                          "symmetric matrix",
                          pattern.cells, MAX_INDEX / 2);
    scratch_arena scratch(self->device);
    keyed_pairs list;
    VESTA_TRY(keyed_pairs_create(&scratch, 2 * int64_t{pattern.cells}, &list));
    VESTA_TRY(for_each(self->device, list.count, [=] __device__(int64_t i) {
        const auto cell = static_cast<int32_t>(i / 2);
        const bool transposed = i % 2;
        const int32_t own = transposed ? cell_rows[cell] : pattern.cell_columns[cell];
        const int32_t other = transposed ? pattern.cell_columns[cell] : cell_rows[cell];
        const bool dropped = partition.positions[other] < 0 || (transposed && own == other);
        list.keys[i] = dropped ? pattern.column_blocks : own;
        list.pairs[i] = pair_of(transposed ? ~cell : cell, other);
    }));
    VESTA_TRY(sort_by_key(self->device, pattern.column_blocks + 1, list));

    column_cell *cells = nullptr;
    VESTA_TRY(ARENA_ARRAY(&self->structure, cells, list.count));
    self->plan.cells = cells;
    VESTA_TRY(for_each(self->device, list.count, [=] __device__(int64_t i) {
        const auto [cell, other] = list.pairs[i];
        const int rows = block_size(pattern.row_starts, other);
        cells[i] = {pattern.cell_offsets[cell < 0 ? ~cell : cell],
                    partition.starts[max(partition.positions[other], 0)], cell < 0 ? -rows : rows};
    }));
    return find_key_starts(self->device, list, pattern.column_blocks, first_cells);
}

static vesta_status find_owners(implicit_schur *self)
{
    const block_pattern pattern = self->matrix->pattern;
    const block_partition partition = self->plan.partition;
    VESTA_TRY(ARENA_ARRAY(&self->structure, self->plan.owners, pattern.row_blocks));
    row_owner *owners = self->plan.owners;
    return for_each(self->device, pattern.row_blocks, [=] __device__(int64_t row) {
        const int32_t cell = eliminated_cell(pattern, partition, row);
        owners[row] = cell < 0 ? row_owner{0, -1}
                               : row_owner{pattern.cell_offsets[cell],
                                           partition.positions[pattern.cell_columns[cell]]};
    });
}

/* How the cells of a part's blocks are cut. The blocks are numbered from the part's first. */
struct segment_cutter {
    const int32_t *blocks, *starts, *first_cells;
    int32_t first_position;
    int length;

    /* An empty column still has a segment, so that its sums are written. */
    __device__ int segments_of(int64_t i) const
    {
        return (max(block_size(first_cells, blocks[first_position + i]), 1) - 1) / length + 1;
    }

    __device__ int64_t partials_of(int64_t i) const
    {
        const int count = segments_of(i);
        return count > 1 ? count * triangle_row(block_size(starts, first_position + i)) : 0;
    }

    __device__ segment segment_at(int64_t i, int place) const
    {
        const auto position = static_cast<int32_t>(first_position + i);
        const int32_t first = first_cells[blocks[position]] + place * length;
        return {first, min(length, first_cells[blocks[position] + 1] - first), position,
                segments_of(i) > 1 ? place : -1};
    }
};

static vesta_status list_splits(implicit_schur *self, segment_cutter cut, int64_t blocks,
                                int fewest, int most, split_blocks *result)
{
    scratch_arena scratch(self->device);
    item_starts places;
    VESTA_TRY(lay_out(self->device, &scratch, blocks, &places, [=] __device__(int64_t i) {
        return cut.segments_of(i) >= fewest && cut.segments_of(i) <= most;
    }));
    result->count = places.total;
    VESTA_TRY(ARENA_ARRAY(&self->structure, result->blocks, places.total));
    split_block *splits = result->blocks;
    return for_each(self->device, blocks, [=] __device__(int64_t i) {
        if (places.starts[i + 1] > places.starts[i])
            splits[places.starts[i]] = {static_cast<int32_t>(cut.first_position + i),
                                        cut.segments_of(i)};
    });
}

static vesta_status cut_part(implicit_schur *self, segment_cutter cut, part_plan *plan)
{
    backend *device = self->device;
    const int64_t blocks = plan->extent.blocks;
    scratch_arena scratch(device);
    item_starts places;
    VESTA_TRY(lay_out(device, &scratch, blocks, &places,
                      [=] __device__(int64_t i) { return cut.segments_of(i); }));
    plan->segment_count = places.total;
    VESTA_TRY(ARENA_ARRAY(&self->structure, plan->segments, places.total));
    segment *segments = plan->segments;
    VESTA_TRY(for_each(device, places.total, [=] __device__(int64_t k) {
        const int64_t i = item_of(places.starts, blocks, k);
        segments[k] = cut.segment_at(i, static_cast<int>(k - places.starts[i]));
    }));

    item_starts partials;
    VESTA_TRY(lay_out(device, &self->structure, blocks, &partials,
                      [=] __device__(int64_t i) { return cut.partials_of(i); }));
    plan->first_partials = partials.starts;
    plan->partial_entries = partials.total;

    VESTA_TRY(list_splits(self, cut, blocks, 2, MOST_WARP_SEGMENTS, &plan->short_splits));
    if (plan->segment_count - blocks < MOST_WARP_SEGMENTS)
        return VESTA_OK;
    return list_splits(self, cut, blocks, MOST_WARP_SEGMENTS + 1, MAX_INDEX, &plan->long_splits);
}

static vesta_status plan_part(implicit_schur *self, part which, const int32_t *first_cells)
{
    const block_partition &partition = self->plan.partition;
    part_plan *plan = &self->plan.parts[which];
    const part_extent extent = plan->extent = extent_of(&partition, which);
    if (extent.blocks == 0)
        return VESTA_OK;
    /* In a mix of sizes, threads for the largest block would mostly idle on the usual ones. */
    const int64_t lanes = smaller(divide_up(extent.columns, extent.blocks), MOST_LANES);
    const int64_t length = self->matrix->pattern.row_blocks * lanes / BUSY_THREADS;
    plan->lanes = static_cast<int>(lanes);
    return cut_part(self,
                    {partition.blocks, partition.starts, first_cells, extent.first_position,
                     static_cast<int>(smaller(larger(length, SHORTEST_SEGMENT), LONGEST_SEGMENT))},
                    plan);
}

vesta_status implicit_analyze(implicit_schur *self)
{
    implicit_plan *plan = &self->plan;
    const block_partition partition = plan->partition;
    scratch_arena scratch(self->device);
    int32_t *first_cells = self->matrix->index->column_cells;
    plan->cells = self->matrix->index->cells;
    if (self->matrix->pattern.symmetry != VESTA_GENERAL) {
        VESTA_TRY(ARENA_ARRAY(&scratch, first_cells, self->matrix->pattern.column_blocks + 1));
        VESTA_TRY(list_both_triangles(self, first_cells));
    } else if (partition.eliminated_blocks > 0) {
        VESTA_TRY(find_owners(self));
    }
    VESTA_TRY(plan_part(self, PART_ELIMINATED, first_cells));
    VESTA_TRY(plan_part(self, PART_KEPT, first_cells));

    item_starts inverses;
    VESTA_TRY(lay_out(
        self->device, &self->structure, partition.eliminated_blocks + partition.kept_blocks,
        &inverses,
        [=] __device__(int64_t i) { return triangle_row(block_size(partition.starts, i)); }));
    plan->inverse_offsets = inverses.starts;
    plan->inverse_entries = inverses.total;
    return VESTA_OK;
}
