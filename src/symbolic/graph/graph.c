/*
 * Builds the adjacency lists of a symmetric pattern from its stored triangle. This is the counting
 * sort of a sparse transpose, with the rows divided among threads.
 */
#include "symbolic/graph/graph.h"

#include "base/sort.h"
#include "base/threads.h"

#include <string.h>

int64_t graph_weight(const graph *self)
{
    int64_t weight = 0;
    for (int32_t vertex = 0; vertex < self->vertices; vertex++)
        weight += self->weights[vertex];
    return weight;
}

vesta_status graph_allocate(int32_t vertices, int64_t edge_ends, arena *memory, graph *self)
{
    self->vertices = vertices;
    VESTA_TRY(ARENA_ARRAY(memory, self->starts, (int64_t)vertices + 1));
    VESTA_TRY(ARENA_ARRAY(memory, self->weights, vertices));
    self->starts[0] = 0;
    /* The spare entry lets a filter store first and decide afterwards, without a branch. */
    return ARENA_ARRAY(memory, self->neighbors, edge_ends + 1);
}

/* Rows are cut into slices with counters of their own, so that no two threads share a cursor. */
typedef struct mirroring {
    const block_pattern *pattern;
    int slices;
    int32_t *cursors;    /* [slices][blocks] where a slice continues in each vertex's list */
    int32_t *own_counts; /* [blocks] cells of each row, without the diagonal one */
} mirroring;

static int32_t slice_start(const mirroring *self, int slice)
{
    return (int32_t)((int64_t)self->pattern->row_blocks * slice / self->slices);
}

static void count_slice(const mirroring *self, int slice)
{
    const block_pattern *pattern = self->pattern;
    int32_t *counts = self->cursors + (int64_t)slice * pattern->row_blocks;
    memset(counts, 0, (size_t)pattern->row_blocks * sizeof *counts);
    for (int32_t row = slice_start(self, slice), end = slice_start(self, slice + 1); row < end;
         row++) {
        int32_t own = 0;
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t column = pattern->cell_columns[cell];
            counts[column] += column != row;
            own += column != row;
        }
        self->own_counts[row] = own;
    }
}

static void place_lists(const mirroring *self, graph *result)
{
    const block_pattern *pattern = self->pattern;
    const bool own_first = pattern->symmetry == VESTA_SYMMETRIC_LOWER;
    for (int32_t vertex = 0; vertex < result->vertices; vertex++) {
        int32_t length = own_first ? self->own_counts[vertex] : 0;
        for (int slice = 0; slice < self->slices; slice++) {
            int32_t *cursor = &self->cursors[(int64_t)slice * result->vertices + vertex];
            const int32_t count = *cursor;
            *cursor = length;
            length += count;
        }
        length += own_first ? 0 : self->own_counts[vertex];
        result->starts[vertex + 1] = result->starts[vertex] + length;
        result->weights[vertex] = block_size(pattern->row_starts, vertex);
    }
}

static void fill_slice(const mirroring *self, int slice, graph *result)
{
    const block_pattern *pattern = self->pattern;
    int32_t *cursors = self->cursors + (int64_t)slice * pattern->row_blocks;
    for (int32_t row = slice_start(self, slice), end = slice_start(self, slice + 1); row < end;
         row++) {
        int32_t *own = result->neighbors + (pattern->symmetry == VESTA_SYMMETRIC_LOWER
                                                ? result->starts[row]
                                                : result->starts[row + 1] - self->own_counts[row]);
        int32_t count = 0;
        bool ascending = true;
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t column = pattern->cell_columns[cell];
            if (column == row)
                continue;
            ascending &= count == 0 || own[count - 1] < column;
            own[count++] = column;
            result->neighbors[result->starts[column] + cursors[column]++] = row;
        }
        if (!ascending)
            sort_indices(own, count);
    }
}

static vesta_status mirror(const block_pattern *pattern, int threads, arena *scratch, graph *self)
{
    /* The counters of more slices than this would outweigh the cells. */
    const int64_t useful = pattern->cells / larger(pattern->row_blocks, PARALLEL_ITEMS);
    mirroring work = {.pattern = pattern, .slices = (int)larger(smaller(threads, useful), 1)};
    VESTA_TRY(ARENA_ARRAY(scratch, work.cursors, (int64_t)work.slices * pattern->row_blocks));
    VESTA_TRY(ARENA_ARRAY(scratch, work.own_counts, pattern->row_blocks));
#pragma omp parallel num_threads(threads) if (work.slices > 1)
    {
#pragma omp for
        for (int slice = 0; slice < work.slices; slice++)
            count_slice(&work, slice);
#pragma omp single
        place_lists(&work, self);
#pragma omp for
        for (int slice = 0; slice < work.slices; slice++)
            fill_slice(&work, slice, self);
    }
    return VESTA_OK;
}

vesta_status graph_from_pattern(const block_pattern *pattern, int threads, arena *memory,
                                graph *self)
{
    VESTA_TRY(graph_allocate(pattern->row_blocks, 2 * (int64_t)pattern->cells, memory, self));
    arena scratch = {0};
    const vesta_status status = mirror(pattern, threads, &scratch, self);
    arena_release(&scratch);
    return status;
}

vesta_status graph_induce(const graph *whole, const int32_t *members, int32_t count,
                          const int32_t *places, arena *memory, graph *part)
{
    int64_t most = 0;
    for (int32_t i = 0; i < count; i++)
        most += graph_degree(whole, members[i]);
    VESTA_TRY(graph_allocate(count, most, memory, part));
    int64_t end = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t vertex = members[i];
        const int64_t last = whole->starts[vertex + 1];
        for (int64_t edge = whole->starts[vertex]; edge < last; edge++) {
            const int32_t place = places[whole->neighbors[edge]];
            part->neighbors[end] = place;
            end += place >= 0;
        }
        part->starts[i + 1] = end;
        part->weights[i] = whole->weights[vertex];
    }
    return VESTA_OK;
}
