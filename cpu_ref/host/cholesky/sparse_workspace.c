/*
 * Placing the update matrices, so that no order in which the fronts may run makes two collide.
 *
 * A front writes its update while it reads its children's, and by then its grandchildren's are
 * spent. So fronts at odd and even depths use separate areas, and a front reuses the space of its
 * grandchildren. On top, the branches under a front run side by side and each needs its own part of
 * that space. Inside a subtree they run in turn, and the two areas work as stacks.
 */
#include "sparse_cholesky.h"

enum {
    AREA_ALIGNMENT = 16 /* entries: a cache line of FP32 */
};

typedef struct update_space {
    int64_t span;          /* What the front claims in its area. */
    int64_t children_span; /* What its children claim in the other one, if they are shared. */
    int64_t children_start;
    bool odd;
} update_space;

static int64_t update_entries(const front *self)
{
    const int64_t boundary = self->rows - self->pivots;
    const int64_t full_strips = boundary / tile_size(self);
    const int64_t done = full_strips * tile_size(self);
    const int64_t rest = (boundary - done) * (update_height(self) - done);
    return round_up(update_strip_start(self, full_strips) + rest, AREA_ALIGNMENT);
}

static void measure_spans(const sparse_factor *self, update_space *spaces)
{
    const front_plan *plan = self->plan;
    for (int32_t index = 0; index < plan->front_count; index++) {
        const front *current = &plan->fronts[index];
        const bool on_top = self->schedule.roles[index] == FRONT_ON_TOP;
        int64_t children = 0;
        int64_t grandchildren = 0;
        for (int32_t k = 0; on_top && k < current->child_count; k++) {
            const update_space *child = &spaces[plan->children[current->first_child + k]];
            children = size_sum(children, child->span);
            grandchildren = size_sum(grandchildren, child->children_span);
        }
        spaces[index] = (update_space){.span = larger(update_entries(current), grandchildren),
                                       .children_span = children};
    }
}

/* Where the next child of a front goes, and where that child's own children start. */
typedef struct cursors {
    int64_t child, grandchild;
} cursors;

static void place_child(sparse_factor *self, update_space *spaces, int32_t child, cursors *next)
{
    self->update_offsets[child] = next->child;
    spaces[child].children_start = next->grandchild;
    next->child = size_sum(next->child, spaces[child].span);
    next->grandchild = size_sum(next->grandchild, spaces[child].children_span);
}

/* Offsets within the four areas, whose sizes are left in sizes[in a subtree][odd]. */
static void place_in_areas(sparse_factor *self, update_space *spaces, int64_t sizes[2][2])
{
    const front_plan *plan = self->plan;
    cursors roots = {0, 0};
    for (int32_t index = plan->front_count - 1; index >= 0; index--) {
        const front *current = &plan->fronts[index];
        const front_role role = self->schedule.roles[index];
        if (current->parent < 0)
            place_child(self, spaces, index, &roots);
        else
            spaces[index].odd = !spaces[current->parent].odd;
        int64_t *size = &sizes[role == FRONT_IN_SUBTREE][spaces[index].odd];
        *size = larger(*size, size_sum(self->update_offsets[index], spaces[index].span));

        cursors next = {0, 0};
        if (role != FRONT_SUBTREE_ROOT)
            next = (cursors){spaces[index].children_start, self->update_offsets[index]};
        for (int32_t k = 0; k < current->child_count; k++)
            place_child(self, spaces, plan->children[current->first_child + k], &next);
    }
}

vesta_status place_updates(sparse_factor *self)
{
    const int32_t count = self->plan->front_count;
    VESTA_TRY(ARENA_ARRAY(&self->device, self->update_offsets, count));
    arena scratch = {0};
    update_space *spaces = NULL;
    VESTA_TRY(ARENA_ARRAY(&scratch, spaces, count));
    int64_t sizes[2][2] = {{0}};
    measure_spans(self, spaces);
    place_in_areas(self, spaces, sizes);
    for (int32_t index = 0; index < count; index++) {
        const int64_t even = sizes[self->schedule.roles[index] == FRONT_IN_SUBTREE][0];
        if (spaces[index].odd)
            self->update_offsets[index] = size_sum(self->update_offsets[index], even);
    }
    self->shared_entries = size_sum(sizes[0][0], sizes[0][1]);
    self->stack_entries = size_sum(sizes[1][0], sizes[1][1]);
    arena_release(&scratch);
    return VESTA_OK;
}
