/*
 * The symbolic phase of forming S. Two cells in one row block of J or G give a product term of one
 * cell of S. Every such pair is listed and sorted by that cell, which gives both the pattern of S
 * and a fixed order for each of its sums.
 */
#include "assembly.h"
#include "gpu/matrix/cells.cuh"
#include "gpu/matrix/lists.cuh"

/* Enumerates the terms that one cell of the matrix, or of G, starts. */
struct term_finder {
    block_pattern pattern;
    const int32_t *cell_rows;
    const int32_t *positions; /* NULL for G, whose columns are the kept blocks already */
    int32_t eliminated_blocks;
    int32_t usual_height;
    const uint32_t *members; /* as in coupling_stacks */

    /* Negative for a block that is not kept. */
    __device__ int kept(int32_t block) const
    {
        return positions ? positions[block] - eliminated_blocks : block;
    }

    __device__ index_pair product_of(int32_t cell, int32_t partner, int32_t row) const
    {
        const int64_t first = pattern.cell_offsets[cell];
        const int64_t second = pattern.cell_offsets[partner];
        const bool is_usual = block_size(pattern.row_starts, row) == usual_height &&
                              first <= MAX_INDEX && second <= MAX_INDEX;
        const int32_t x = is_usual ? static_cast<int32_t>(first) : cell;
        return pair_of(positions ? x : ~x, is_usual ? static_cast<int32_t>(second) : ~partner);
    }

    /* Calls visit(row of S, column of S, term). */
    template <typename Visit>
    __device__ void for_terms(int32_t cell, Visit visit) const
    {
        const int32_t row = cell_rows[cell];
        const int own = kept(pattern.cell_columns[cell]);
        if (own < 0)
            return;
        if (pattern.symmetry != VESTA_GENERAL) {
            const int other = kept(row);
            if (other >= 0)
                visit(max(own, other), min(own, other), pair_of(cell, own > other));
            return;
        }
        for (int32_t partner = pattern.row_cells[row]; partner < pattern.row_cells[row + 1];
             partner++) {
            const int other = kept(pattern.cell_columns[partner]);
            if (other >= 0 && other <= own && (!members || (members[cell] & members[partner])))
                visit(own, other, product_of(cell, partner, row));
        }
    }
};

/* The items that start terms: the diagonal cells of S, the matrix's cells, and then G's. */
struct term_sources {
    int64_t kept_blocks;
    term_finder matrix, coupling;

    template <typename Visit>
    __device__ void for_terms(int64_t item, Visit visit) const
    {
        const int64_t cell = item - kept_blocks;
        if (cell < 0)
            visit(static_cast<int>(item), static_cast<int>(item), pair_of(0, NO_TERM));
        else if (cell < matrix.pattern.cells)
            matrix.for_terms(static_cast<int32_t>(cell), visit);
        else
            coupling.for_terms(static_cast<int32_t>(cell - matrix.pattern.cells), visit);
    }
};

/* The pairs stay in `device`; the keys are needed only for the analysis. */
static vesta_status list_terms(backend *self, term_sources sources, arena *scratch, arena *device,
                               keyed_pairs *list)
{
    const int64_t items =
        sources.kept_blocks + sources.matrix.pattern.cells + sources.coupling.pattern.cells;
    scratch_arena counts(self);
    item_starts places;
    VESTA_TRY(lay_out(self, &counts, items, &places, [=] __device__(int64_t item) {
        int64_t count = 0;
        sources.for_terms(item, [&](int, int, index_pair) { count++; });
        return count;
    }));
    list->count = places.total;
    VESTA_TRY(ARENA_ARRAY(scratch, list->keys, list->count));
    VESTA_TRY(ARENA_ARRAY(device, list->pairs, list->count));
    const keyed_pairs terms = *list;
    const uint64_t columns = sources.kept_blocks;
    VESTA_TRY(for_each(self, items, [=] __device__(int64_t item) {
        int64_t place = places.starts[item];
        sources.for_terms(item, [&](int row, int column, index_pair term) {
            terms.keys[place] = row * columns + column;
            terms.pairs[place++] = term;
        });
    }));
    arena_release(&counts);
    return sort_by_key(self, columns * columns, terms);
}

__device__ static int64_t cell_area(const assembly_plan &plan, int64_t cell)
{
    return static_cast<int64_t>(block_size(plan.pattern.row_starts, plan.cell_rows[cell])) *
           block_size(plan.pattern.row_starts, plan.pattern.cell_columns[cell]);
}

static vesta_status build_pattern(backend *self, keyed_pairs terms, key_runs runs, arena *device,
                                  assembly_plan *plan)
{
    block_pattern *pattern = &plan->pattern;
    pattern->cells = static_cast<int32_t>(runs.count);
    VESTA_TRY(ARENA_ARRAY(device, pattern->row_cells, pattern->row_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(device, pattern->cell_columns, runs.count));
    VESTA_TRY(ARENA_ARRAY(device, plan->cell_rows, runs.count));
    const assembly_plan built = *plan;
    const uint64_t columns = pattern->column_blocks;
    VESTA_TRY(self->runtime->zero(self, pattern->row_cells, sizeof *pattern->row_cells));
    VESTA_TRY(for_each(self, runs.count, [=] __device__(int64_t cell) {
        const uint64_t key = terms.keys[runs.starts[cell]];
        const auto row = static_cast<int32_t>(key / columns);
        const auto column = static_cast<int32_t>(key % columns);
        built.cell_rows[cell] = row;
        built.pattern.cell_columns[cell] = column;
        if (row == column) /* Every row has a diagonal cell, and ends with it. */
            built.pattern.row_cells[row + 1] = static_cast<int32_t>(cell + 1);
    }));
    item_starts values;
    const int64_t area = int64_t{pattern->row_size} * pattern->row_size;
    VESTA_TRY(lay_out_alike(self, device, runs.count, area, &values,
                            [=] __device__(int64_t cell) { return cell_area(built, cell); }));
    pattern->cell_offsets = values.starts;
    pattern->value_count = values.total;
    return VESTA_OK;
}

__device__ static int64_t segments_of(const assembly_plan &plan, int64_t cell)
{
    return (plan.first_terms[cell + 1] - plan.first_terms[cell] - 1) / plan.segment_terms + 1;
}

static vesta_status list_splits(backend *self, assembly_plan plan, int64_t fewest, int64_t most,
                                arena *device, split_cells *splits)
{
    scratch_arena scratch(self);
    item_starts places;
    VESTA_TRY(lay_out(self, &scratch, plan.pattern.cells, &places, [=] __device__(int64_t cell) {
        return segments_of(plan, cell) >= fewest && segments_of(plan, cell) <= most;
    }));
    splits->count = places.total;
    return list_owners(self, device, plan.pattern.cells, places.starts, places.total,
                       &splits->cells);
}

static vesta_status list_patches(backend *self, arena *device, assembly_plan *plan)
{
    const assembly_plan built = *plan;
    item_starts patches;
    VESTA_TRY(lay_out(self, device, plan->segments, &patches, [=] __device__(int64_t segment) {
        const int32_t cell = built.segment_cells[segment];
        const int64_t rows = block_size(built.pattern.row_starts, built.cell_rows[cell]);
        const int64_t columns =
            block_size(built.pattern.row_starts, built.pattern.cell_columns[cell]);
        return (rows + PATCH - 1) / PATCH * ((columns + PATCH - 1) / PATCH);
    }));
    plan->patches = patches.total;
    plan->first_patches = patches.starts;
    return list_owners(self, device, plan->segments, patches.starts, patches.total,
                       &plan->patch_segments);
}

static vesta_status cut_segments(backend *self, arena *device, assembly_plan *plan)
{
    const assembly_plan built = *plan;
    const int64_t cells = plan->pattern.cells;
    item_starts segments;
    VESTA_TRY(lay_out(self, device, cells, &segments,
                      [=] __device__(int64_t cell) { return segments_of(built, cell); }));
    plan->segments = segments.total;
    plan->first_segments = segments.starts;
    VESTA_TRY(
        list_owners(self, device, cells, segments.starts, segments.total, &plan->segment_cells));

    item_starts partials;
    VESTA_TRY(lay_out(self, device, cells, &partials, [=] __device__(int64_t cell) {
        const int64_t count = segments_of(built, cell);
        return count > 1 ? count * cell_area(built, cell) : 0;
    }));
    plan->partial_entries = partials.total;
    plan->first_partials = partials.starts;

    if (plan->segments > cells)
        VESTA_TRY(list_splits(self, built, 2, MOST_SERIAL_PARTS, device, &plan->short_splits));
    if (plan->segments - cells >= plan->short_splits.count + MOST_SERIAL_PARTS)
        VESTA_TRY(
            list_splits(self, built, MOST_SERIAL_PARTS + 1, INT64_MAX, device, &plan->long_splits));
    return plan->pattern.row_size > 0 ? VESTA_OK : list_patches(self, device, plan);
}

vesta_status assembly_analyze(backend *self, const block_matrix *matrix,
                              const elimination_plan *elimination, arena *device,
                              assembly_plan *plan)
{
    const block_partition &partition = elimination->partition;
    const coupling_stacks &stacks = elimination->stacks;
    block_pattern *pattern = &plan->pattern;
    pattern->row_blocks = pattern->column_blocks = partition.kept_blocks;
    pattern->rows = pattern->columns = partition.kept_columns;
    pattern->row_size = pattern->column_size = partition.kept_size;
    pattern->symmetry = VESTA_SYMMETRIC_LOWER;
    pattern->row_starts = pattern->column_starts = elimination->kept_starts;

    plan->matrix_height = matrix->pattern.row_size > 0 ? matrix->pattern.row_size : USUAL_ROW_SIZE;
    plan->coupling_height =
        partition.eliminated_size > 0 ? partition.eliminated_size : USUAL_ELIMINATED_SIZE;

    const term_sources sources = {
        partition.kept_blocks,
        {matrix->pattern, matrix->index->cell_rows, partition.positions,
         partition.eliminated_blocks, plan->matrix_height, nullptr},
        {stacks.pattern, stacks.cell_rows, nullptr, 0, plan->coupling_height, stacks.members}};
    scratch_arena scratch(self);
    keyed_pairs terms;
    key_runs runs;
    VESTA_TRY(list_terms(self, sources, &scratch, device, &terms));
    VESTA_TRY(find_runs(self, device, terms, &runs));
    plan->terms = terms.pairs;
    plan->first_terms = runs.starts;
    VESTA_TRY(build_pattern(self, terms, runs, device, plan));

    const int64_t patches = divide_up(pattern->rows, larger(pattern->row_blocks, 1) * PATCH);
    plan->segment_terms =
        larger(SHORTEST_SEGMENT, size_product(terms.count, patches * patches) / BUSY_THREADS);
    return cut_segments(self, device, plan);
}
