/*
 * Finds the pattern of the coupling G: which eliminated block meets which kept one. Each cell of
 * the matrix that joins two such blocks is a term of one cell of G. Sorting the terms by that cell
 * gives the pattern, and the order of each sum.
 */
#include "elimination.h"
#include "gpu/matrix/cells.cuh"
#include "gpu/matrix/lists.cuh"

/* What a cell of the matrix adds to G. */
struct coupling_finder {
    block_pattern pattern;
    block_partition partition;
    const int32_t *cell_rows;
    const int32_t *eliminated_cells; /* general only: each row's eliminated cell, or -1 */

    /* The row and column of G; the row is -1 if the cell adds nothing. */
    __device__ index_pair target_of(int64_t cell) const
    {
        const int32_t row = cell_rows[cell];
        const int own = partition.positions[pattern.cell_columns[cell]];
        int other = -1;
        if (pattern.symmetry != VESTA_GENERAL)
            other = partition.positions[row];
        else if (eliminated_cells[row] >= 0)
            other = partition.positions[pattern.cell_columns[eliminated_cells[row]]];
        const int eliminated = min(own, other);
        const int kept = max(own, other) - partition.eliminated_blocks;
        const bool joins = eliminated >= 0 && eliminated < partition.eliminated_blocks && kept >= 0;
        return pair_of(joins ? eliminated : -1, kept);
    }

    __device__ coupling_term term_of(int64_t cell) const
    {
        const int32_t row = cell_rows[cell];
        if (pattern.symmetry != VESTA_GENERAL)
            return {0, pattern.cell_offsets[cell],
                    partition.positions[row] >= partition.eliminated_blocks};
        return {pattern.cell_offsets[eliminated_cells[row]], pattern.cell_offsets[cell],
                block_size(pattern.row_starts, row)};
    }
};

static vesta_status find_eliminated_cells(backend *self, arena *scratch, coupling_finder *finder)
{
    const block_pattern pattern = finder->pattern;
    const block_partition partition = finder->partition;
    int32_t *cells = nullptr;
    VESTA_TRY(ARENA_ARRAY(scratch, cells, pattern.row_blocks));
    finder->eliminated_cells = cells;
    return for_each(self, pattern.row_blocks, [=] __device__(int64_t row) {
        cells[row] = eliminated_cell(pattern, partition, row);
    });
}

/* Lists the cells that add to G, sorted by the cell of G that they add to. */
static vesta_status list_terms(backend *self, coupling_finder finder, arena *scratch,
                               keyed_pairs *list)
{
    const uint64_t columns = finder.partition.kept_blocks;
    item_starts places;
    VESTA_TRY(lay_out(self, scratch, finder.pattern.cells, &places,
                      [=] __device__(int64_t cell) { return finder.target_of(cell).x >= 0; }));
    VESTA_TRY(keyed_pairs_create(scratch, places.total, list));
    const keyed_pairs terms = *list;
    VESTA_TRY(for_each(self, finder.pattern.cells, [=] __device__(int64_t cell) {
        const index_pair target = finder.target_of(cell);
        if (target.x < 0)
            return;
        terms.keys[places.starts[cell]] = target.x * columns + target.y;
        terms.pairs[places.starts[cell]] = pair_of(static_cast<int>(cell), target.y);
    }));
    return sort_by_key(self, finder.partition.eliminated_blocks * columns, terms);
}

static vesta_status build_pattern(backend *self, keyed_pairs terms, key_runs runs, arena *device,
                                  elimination_plan *plan)
{
    const block_partition partition = plan->partition;
    block_pattern coupling = {};
    coupling.row_blocks = partition.eliminated_blocks;
    coupling.column_blocks = partition.kept_blocks;
    coupling.cells = static_cast<int32_t>(runs.count);
    coupling.rows = partition.eliminated_columns;
    coupling.columns = partition.kept_columns;
    coupling.row_size = partition.eliminated_size;
    coupling.column_size = partition.kept_size;
    coupling.row_starts = partition.starts;
    coupling.column_starts = plan->kept_starts;
    VESTA_TRY(ARENA_ARRAY(device, coupling.row_cells, coupling.row_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(device, coupling.cell_columns, coupling.cells));

    const uint64_t columns = coupling.column_blocks;
    VESTA_TRY(for_each(self, coupling.row_blocks + 1, [=] __device__(int64_t row) {
        coupling.row_cells[row] = static_cast<int32_t>(count_below(
            runs.count, row * columns, [&](int64_t run) { return terms.keys[runs.starts[run]]; }));
    }));
    VESTA_TRY(for_each(self, coupling.cells, [=] __device__(int64_t cell) {
        coupling.cell_columns[cell] = terms.pairs[runs.starts[cell]].y;
    }));
    item_starts values;
    const int64_t area = int64_t{coupling.row_size} * coupling.column_size;
    VESTA_TRY(
        lay_out_alike(self, device, coupling.cells, area, &values, [=] __device__(int64_t cell) {
            const auto row = static_cast<int64_t>(terms.keys[runs.starts[cell]] / columns);
            return static_cast<int64_t>(block_size(coupling.row_starts, row)) *
                   block_size(coupling.column_starts, coupling.cell_columns[cell]);
        }));
    coupling.cell_offsets = values.starts;
    coupling.value_count = values.total;
    plan->coupling.pattern = coupling;
    plan->coupling_entries = values.total;
    return VESTA_OK;
}

/* The greatest of several numbers that many threads offer. */
struct coupling_extremes {
    int32_t single_width, several_width;
    int32_t rows, negated_rows;

    __device__ static void offer(int32_t *greatest, int32_t value)
    {
        if (value > *greatest) /* Spares all but a few threads the atomic. */
            atomicMax(greatest, value);
    }
};

static vesta_status find_extremes(backend *self, coupling_finder finder, elimination_plan plan,
                                  coupling_extremes *result)
{
    scratch_arena scratch(self);
    coupling_extremes *found = nullptr;
    VESTA_TRY(ARENA_ARRAY(&scratch, found, 1));
    VESTA_TRY(for_each(self, 1, [=] __device__(int64_t) { *found = {0, 0, 0, -INT32_MAX}; }));
    const block_pattern coupling = plan.coupling.pattern;
    const int64_t rows = finder.eliminated_cells ? finder.pattern.row_blocks : 0;
    VESTA_TRY(for_each(self, larger(coupling.cells, rows), [=] __device__(int64_t i) {
        if (i < coupling.cells)
            found->offer(plan.first_terms[i + 1] - plan.first_terms[i] > 1 ? &found->several_width
                                                                           : &found->single_width,
                         block_size(coupling.column_starts, coupling.cell_columns[i]));
        if (i < rows && finder.eliminated_cells[i] >= 0) {
            found->offer(&found->rows, block_size(finder.pattern.row_starts, i));
            found->offer(&found->negated_rows, -block_size(finder.pattern.row_starts, i));
        }
    }));
    return self->runtime->fetch(self, result, found, sizeof *found);
}

/* Rows of priors and shared blocks are few, and must not cost the others their fast kernels. */
static vesta_status plan_batches(backend *self, coupling_finder finder, int64_t terms,
                                 arena *device, elimination_plan *plan)
{
    const int32_t cells = plan->coupling.pattern.cells;
    plan->single_terms = {cells, nullptr, plan->partition.largest_kept};
    plan->term_rows = finder.pattern.row_size;
    if (terms == cells && plan->term_rows > 0)
        return VESTA_OK;
    coupling_extremes found;
    VESTA_TRY(find_extremes(self, finder, *plan, &found));
    plan->single_terms.widest = found.single_width;
    plan->term_rows = found.rows == -found.negated_rows ? found.rows : 0;
    if (terms == cells)
        return VESTA_OK;
    scratch_arena scratch(self);
    item_starts several;
    const int64_t *first_terms = plan->first_terms;
    VESTA_TRY(lay_out(self, &scratch, cells, &several, [=] __device__(int64_t cell) {
        return first_terms[cell + 1] - first_terms[cell] > 1;
    }));
    plan->several_terms = {static_cast<int32_t>(several.total), nullptr, found.several_width};
    return list_owners(self, device, cells, several.starts, several.total,
                       &plan->several_terms.cells);
}

static vesta_status find_coupling(backend *self, const block_matrix *matrix, arena *device,
                                  elimination_plan *plan)
{
    scratch_arena scratch(self);
    coupling_finder finder = {matrix->pattern, plan->partition, matrix->index->cell_rows, nullptr};
    if (matrix->pattern.symmetry == VESTA_GENERAL)
        VESTA_TRY(find_eliminated_cells(self, &scratch, &finder));
    keyed_pairs list;
    key_runs runs;
    VESTA_TRY(list_terms(self, finder, &scratch, &list));
    VESTA_TRY(find_runs(self, device, list, &runs));
    plan->first_terms = runs.starts;
    VESTA_TRY(ARENA_ARRAY(device, plan->terms, list.count));
    coupling_term *terms = plan->terms;
    VESTA_TRY(for_each(self, list.count,
                       [=] __device__(int64_t i) { terms[i] = finder.term_of(list.pairs[i].x); }));
    VESTA_TRY(build_pattern(self, list, runs, device, plan));
    return plan_batches(self, finder, list.count, device, plan);
}

vesta_status elimination_analyze(backend *self, const block_matrix *matrix, arena *host,
                                 arena *device, elimination_plan *plan)
{
    const block_partition partition = plan->partition;
    VESTA_TRY(ARENA_ARRAY(device, plan->kept_starts, partition.kept_blocks + 1));
    int32_t *kept_starts = plan->kept_starts;
    VESTA_TRY(for_each(self, partition.kept_blocks + 1, [=] __device__(int64_t i) {
        kept_starts[i] =
            partition.starts[partition.eliminated_blocks + i] - partition.eliminated_columns;
    }));
    if (partition.eliminated_blocks == 0)
        return VESTA_OK;

    item_starts factors;
    const int64_t area = int64_t{partition.eliminated_size} * partition.eliminated_size;
    VESTA_TRY(lay_out_alike(self, device, partition.eliminated_blocks, area, &factors,
                            [=] __device__(int64_t block) {
                                const int64_t size = block_size(partition.starts, block);
                                return size * size;
                            }));
    plan->factor_offsets = factors.starts;
    plan->factor_entries = factors.total;
    VESTA_TRY(find_coupling(self, matrix, device, plan));
    VESTA_TRY(stack_long_tracks(self, device, plan));
    VESTA_TRY(block_index_columns(self, &plan->coupling, host, device));
    if (!plan->stacks.members)
        plan->stacks.cell_rows = plan->coupling.index->cell_rows;
    return VESTA_OK;
}
