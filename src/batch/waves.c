/*
 * Fronts are taken depth by depth, the deepest first. An update matrix is then read by the very
 * next depth, so two areas that take turns hold them all.
 */
#include "batch/waves.h"

#include "base/sort.h"

#include <string.h>

enum {
    LARGE_FRONT_ROWS = 128, /* One group would keep the others waiting. */
    ENTRIES_PER_GROUP = 256 /* With fewer of a front's entries, a group does little but wait. */
};

typedef struct schedule {
    int32_t *keys;    /* [fronts] Twice the distance from the deepest, plus 1 if it is small. */
    int32_t *starts;  /* [2 levels + 1] in `sorted`, of each key */
    int32_t *sorted;  /* [fronts] */
    int32_t *updates; /* [fronts] */
} schedule;

static vesta_status sort_by_depth(const plan_draft *self, schedule *order)
{
    const front_plan *tree = self->fronts;
    VESTA_TRY(ARENA_ARRAY(self->scratch, order->keys, tree->front_count));
    VESTA_TRY(ARENA_ARRAY(self->scratch, order->starts, 2 * (int64_t)tree->levels + 1));
    VESTA_TRY(ARENA_ARRAY(self->scratch, order->sorted, tree->front_count));
    for (int32_t index = tree->front_count - 1; index >= 0; index--) {
        const front *current = &tree->fronts[index];
        const int32_t level =
            current->parent < 0 ? tree->levels - 1 : order->keys[current->parent] / 2 - 1;
        order->keys[index] = 2 * level + (current->rows <= LARGE_FRONT_ROWS);
    }
    sort_by_counting(tree->front_count, order->keys, 2 * tree->levels, order->starts,
                     order->sorted);
    return VESTA_OK;
}

/* Even depths fill the workspace from its start, and odd ones from its end. */
static vesta_status place_updates(const plan_draft *self, schedule *order)
{
    const front_plan *tree = self->fronts;
    int64_t *ends = NULL; /* [fronts] of each matrix among those of its depth */
    VESTA_TRY(ARENA_ARRAY(self->scratch, ends, tree->front_count));
    int64_t most = 0;
    for (int64_t level = 0, below = 0; level < tree->levels; level++) {
        int64_t filled = 0;
        for (int32_t k = order->starts[2 * level]; k < order->starts[2 * level + 2]; k++) {
            const front *current = &tree->fronts[order->sorted[k]];
            const int64_t size = current->rows - current->pivots;
            ends[k] = filled = size_sum(filled, size * (size + 1) / 2);
        }
        most = larger(most, size_sum(below, filled));
        below = filled;
    }
    VESTA_TRY(check_batch_size(most, "entries in its update matrices"));
    self->plan->update_entries = (int32_t)most;

    VESTA_TRY(ARENA_ARRAY(self->scratch, order->updates, tree->front_count));
    for (int64_t level = 0; level < tree->levels; level++) {
        int64_t start = 0;
        for (int32_t k = order->starts[2 * level]; k < order->starts[2 * level + 2]; k++) {
            order->updates[order->sorted[k]] = (int32_t)(level % 2 == 0 ? start : most - ends[k]);
            start = ends[k];
        }
    }
    return VESTA_OK;
}

static vesta_status list_waves(const plan_draft *self, const schedule *order)
{
    const front_plan *tree = self->fronts;
    batch_plan *plan = self->plan;
    batch_wave *waves = NULL;
    VESTA_TRY(ARENA_ARRAY(self->scratch, waves, 2 * (int64_t)tree->levels));
    memset(waves, 0, 2 * (size_t)tree->levels * sizeof *waves);
    for (int32_t key = 0; key < 2 * tree->levels; key++) {
        const int32_t count = block_size(order->starts, key);
        if (count == 0)
            continue;
        batch_wave *wave = &waves[plan->wave_count++];
        wave->first = order->starts[key];
        wave->end = wave->first + count;
        wave->whole_team = key % 2 == 0 || count == 1;
        const int64_t rows = tree->fronts[order->sorted[wave->first]].rows;
        const int64_t groups = wave->whole_team ? rows * rows / 2 / ENTRIES_PER_GROUP : count;
        plan->most_groups = (int32_t)larger(plan->most_groups, larger(groups, 1));
    }
    return DRAFT_UPLOAD(self, plan->waves, waves, plan->wave_count);
}

/* Inverts the analysis's map from a child's rows to its parent's, so that the parent can gather. */
static vesta_status list_children(const plan_draft *self, const schedule *order)
{
    const front_plan *tree = self->fronts;
    int64_t total = 0;
    int32_t count = 0;
    for (int32_t index = 0; index < tree->front_count; index++) {
        total += (int64_t)tree->fronts[index].child_count * tree->fronts[index].rows;
        count += tree->fronts[index].child_count;
    }
    VESTA_TRY(check_batch_size(total, "rows in its fronts"));
    batch_child *children = NULL;
    int32_t *child_rows = NULL;
    VESTA_TRY(ARENA_ARRAY(self->scratch, children, count));
    VESTA_TRY(ARENA_ARRAY(self->scratch, child_rows, total));
    memset(children, 0, (size_t)count * sizeof *children);
    memset(child_rows, -1, (size_t)total * sizeof *child_rows);
    for (int32_t k = 0, start = 0; k < count; k++) {
        const front *child = &tree->fronts[tree->children[k]];
        children[k].update = order->updates[tree->children[k]];
        children[k].order = child->rows - child->pivots;
        children[k].rows = start;
        for (int32_t i = 0; i < children[k].order; i++)
            child_rows[start + tree->parent_rows[child->boundary + i]] = i;
        start += tree->fronts[child->parent].rows;
    }
    VESTA_TRY(DRAFT_UPLOAD(self, self->plan->children, children, count));
    return DRAFT_UPLOAD(self, self->plan->child_rows, child_rows, total);
}

static vesta_status list_fronts(const plan_draft *self, const schedule *order)
{
    const front_plan *tree = self->fronts;
    batch_front *fronts = NULL;
    VESTA_TRY(ARENA_ARRAY(self->scratch, fronts, tree->front_count));
    for (int32_t k = 0; k < tree->front_count; k++) {
        const int32_t index = order->sorted[k];
        const front *current = &tree->fronts[index];
        fronts[k] = (batch_front){.panel = self->panels[index],
                                  .update = order->updates[index],
                                  .boundary = (int32_t)current->boundary,
                                  .first_pivot = current->first_pivot,
                                  .pivots = current->pivots,
                                  .rows = current->rows,
                                  .first_child = current->first_child,
                                  .child_count = current->child_count};
    }
    return DRAFT_UPLOAD(self, self->plan->fronts, fronts, tree->front_count);
}

vesta_status plan_waves(const plan_draft *self)
{
    schedule order = {0};
    VESTA_TRY(sort_by_depth(self, &order));
    VESTA_TRY(place_updates(self, &order));
    VESTA_TRY(list_waves(self, &order));
    VESTA_TRY(list_children(self, &order));
    return list_fronts(self, &order);
}
