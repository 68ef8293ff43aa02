/* Finds the structure of G: which eliminated block meets which kept one, and through what cells. */
#include "elimination.h"
#include "gpu/matrix/cells.cuh"
#include "gpu/matrix/lists.cuh"

/* What a cell of the matrix adds to G. */
struct link_finder {
    block_pattern pattern;
    block_partition partition;
    const int32_t *cell_rows;
    const int32_t *eliminated_cells; /* general only: each row's eliminated cell, or -1 */

    /* The row and column of G; the row is -1 if the cell adds nothing. */
    __device__ index_pair link_of(int64_t cell) const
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

    __device__ link_source source_of(int64_t cell) const
    {
        const int32_t row = cell_rows[cell];
        if (pattern.symmetry != VESTA_GENERAL)
            return {0, pattern.cell_offsets[cell],
                    partition.positions[row] >= partition.eliminated_blocks};
        return {pattern.cell_offsets[eliminated_cells[row]], pattern.cell_offsets[cell],
                block_size(pattern.row_starts, row)};
    }
};

static vesta_status find_eliminated_cells(backend *self, arena *scratch, link_finder *finder)
{
    const block_pattern pattern = finder->pattern;
    const block_partition partition = finder->partition;
    int32_t *cells = nullptr;
    VESTA_TRY(ARENA_ARRAY(scratch, cells, pattern.row_blocks));
    finder->eliminated_cells = cells;
    return for_each(self, pattern.row_blocks, [=] __device__(int64_t row) {
        cells[row] = -1;
        for (int32_t cell = pattern.row_cells[row]; cell < pattern.row_cells[row + 1]; cell++) {
            const int32_t position = partition.positions[pattern.cell_columns[cell]];
            if (position >= 0 && position < partition.eliminated_blocks)
                cells[row] = cell;
        }
    });
}

/* Lists the cells that add to G, sorted by the link that they add to. */
static vesta_status list_sources(backend *self, link_finder finder, arena *scratch,
                                 keyed_pairs *list)
{
    const uint64_t columns = finder.partition.kept_blocks;
    item_starts places;
    VESTA_TRY(lay_out(self, scratch, finder.pattern.cells, &places,
                      [=] __device__(int64_t cell) { return finder.link_of(cell).x >= 0; }));
    VESTA_TRY(keyed_pairs_create(scratch, places.total, list));
    const keyed_pairs sources = *list;
    VESTA_TRY(for_each(self, finder.pattern.cells, [=] __device__(int64_t cell) {
        const index_pair link = finder.link_of(cell);
        if (link.x < 0)
            return;
        sources.keys[places.starts[cell]] = link.x * columns + link.y;
        sources.pairs[places.starts[cell]] = pair_of(static_cast<int>(cell), link.y);
    }));
    return sort_by_key(self, finder.partition.eliminated_blocks * columns, sources);
}

static vesta_status build_pattern(backend *self, keyed_pairs sources, key_runs runs, arena *device,
                                  elimination_plan *plan)
{
    const block_partition partition = plan->partition;
    block_pattern links = {};
    links.row_blocks = partition.eliminated_blocks;
    links.column_blocks = partition.kept_blocks;
    links.cells = static_cast<int32_t>(runs.count);
    links.rows = partition.eliminated_columns;
    links.columns = partition.kept_columns;
    links.row_size = partition.eliminated_size;
    links.column_size = partition.kept_size;
    links.row_starts = partition.starts;
    links.column_starts = plan->kept_starts;
    VESTA_TRY(ARENA_ARRAY(device, links.row_cells, links.row_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(device, links.cell_columns, links.cells));

    const uint64_t columns = links.column_blocks;
    VESTA_TRY(for_each(self, links.row_blocks + 1, [=] __device__(int64_t row) {
        links.row_cells[row] =
            static_cast<int32_t>(count_below(runs.count, row * columns, [&](int64_t run) {
                return sources.keys[runs.starts[run]];
            }));
    }));
    VESTA_TRY(for_each(self, links.cells, [=] __device__(int64_t link) {
        links.cell_columns[link] = sources.pairs[runs.starts[link]].y;
    }));
    item_starts values;
    VESTA_TRY(lay_out(self, device, links.cells, &values, [=] __device__(int64_t link) {
        const auto row = static_cast<int64_t>(sources.keys[runs.starts[link]] / columns);
        return static_cast<int64_t>(block_size(links.row_starts, row)) *
               block_size(links.column_starts, links.cell_columns[link]);
    }));
    links.cell_offsets = values.starts;
    links.value_count = values.total;
    plan->links.pattern = links;
    return VESTA_OK;
}

static vesta_status find_links(backend *self, const block_matrix *matrix, arena *device,
                               elimination_plan *plan)
{
    scratch_arena scratch(self);
    link_finder finder = {matrix->pattern, plan->partition, matrix->index->cell_rows, nullptr};
    if (matrix->pattern.symmetry == VESTA_GENERAL)
        VESTA_TRY(find_eliminated_cells(self, &scratch, &finder));
    keyed_pairs list;
    key_runs runs;
    VESTA_TRY(list_sources(self, finder, &scratch, &list));
    VESTA_TRY(find_runs(self, device, list, &runs));
    plan->link_sources = runs.starts;
    VESTA_TRY(ARENA_ARRAY(device, plan->sources, list.count));
    link_source *sources = plan->sources;
    VESTA_TRY(for_each(self, list.count, [=] __device__(int64_t i) {
        sources[i] = finder.source_of(list.pairs[i].x);
    }));
    return build_pattern(self, list, runs, device, plan);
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
    VESTA_TRY(
        lay_out(self, device, partition.eliminated_blocks, &factors, [=] __device__(int64_t block) {
            const int64_t size = block_size(partition.starts, block);
            return size * size;
        }));
    plan->factor_offsets = factors.starts;
    plan->factor_entries = factors.total;
    VESTA_TRY(find_links(self, matrix, device, plan));
    return block_index_columns(self, &plan->links, host, device);
}
