#include "formats/vertex_ids.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "support/arrays.h"

enum {
    TABLE_SLOTS_PER_ID = 8 /* A table that is emptier would be larger than the text. */
};

static int compare_ids(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static vesta_status sort_by_table(vertex_ids *self, int64_t *ids, int64_t count, int64_t lowest)
{
    const int64_t slots = (int64_t)self->span + 1;
    VESTA_TRY(ALLOCATE_ARRAY(self->table, slots));
    memset(self->table, -1, (size_t)slots * sizeof *self->table);
    for (int64_t i = 0; i < count; i++)
        self->table[ids[i] - lowest] = 0;
    for (int64_t slot = 0; slot < slots; slot++) {
        if (self->table[slot] == 0) {
            self->table[slot] = (int32_t)self->count;
            ids[self->count++] = lowest + slot;
        }
    }
    return VESTA_OK;
}

vesta_status vertex_ids_create(int64_t *ids, int64_t count, vertex_ids *self)
{
    *self = (vertex_ids){0};
    if (count == 0)
        return VESTA_OK;
    int64_t lowest = ids[0];
    int64_t highest = ids[0];
    bool rising = true;
    for (int64_t i = 1; i < count; i++) {
        rising = rising && ids[i] >= highest;
        lowest = ids[i] < lowest ? ids[i] : lowest;
        highest = ids[i] > highest ? ids[i] : highest;
    }
    *self = (vertex_ids){.sorted = ids, .span = (uint64_t)highest - (uint64_t)lowest};
    if (self->span / TABLE_SLOTS_PER_ID < (uint64_t)count)
        return sort_by_table(self, ids, count, lowest);
    if (!rising)
        qsort(ids, (size_t)count, sizeof *ids, compare_ids);
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || ids[i] != ids[self->count - 1])
            ids[self->count++] = ids[i];
    }
    return VESTA_OK;
}

void vertex_ids_release(vertex_ids *self)
{
    free(self->table);
    *self = (vertex_ids){0};
}

int32_t vertex_ids_find(const vertex_ids *self, int64_t id)
{
    if (self->count == 0)
        return -1;
    const uint64_t slot = (uint64_t)id - (uint64_t)self->sorted[0];
    if (slot > self->span)
        return -1;
    if (self->span == (uint64_t)self->count - 1) /* No gaps, as in most files. */
        return (int32_t)slot;
    if (self->table)
        return self->table[slot];
    const int64_t *found = bsearch(&id, self->sorted, (size_t)self->count, sizeof id, compare_ids);
    return found ? (int32_t)(found - self->sorted) : -1;
}
