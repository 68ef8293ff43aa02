/*
 * Tree parallelism below and node parallelism above, as in MUMPS. The tree is cut where subtrees
 * are small enough to balance among the threads, and the largest are started first.
 */
#include "front_schedule.h"

#include <omp.h>
#include <stdlib.h>

/* A factorization this short is over before a team of threads is awake. */
static const double threaded_from_seconds = 2e-4;

/* Describes the subtree under every front, and returns the time of them all. */
static double measure_subtrees(const front_plan *plan, subtree *below)
{
    double total = 0;
    for (int32_t index = 0; index < plan->front_count; index++) {
        const front *self = &plan->fronts[index];
        below[index] = (subtree){{index, index + 1}, host_front_seconds(self)};
        total += below[index].seconds;
        for (int32_t k = 0; k < self->child_count; k++) {
            const subtree *child = &below[plan->children[self->first_child + k]];
            below[index].seconds += child->seconds;
            if (k == 0)
                below[index].fronts.first = child->fronts.first;
        }
    }
    return total;
}

static int longest_first(const void *left, const void *right)
{
    const subtree *a = left;
    const subtree *b = right;
    if (a->seconds != b->seconds)
        return a->seconds > b->seconds ? -1 : 1;
    return a->fronts.first - b->fronts.first;
}

static vesta_status cut_tree(front_schedule *self, arena *scratch, arena *memory)
{
    const front_plan *plan = self->plan;
    subtree *below = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, below, plan->front_count));
    VESTA_TRY(ARENA_ARRAY(memory, self->roles, plan->front_count));
    VESTA_TRY(ARENA_ARRAY(memory, self->finished, plan->front_count));
    const double total = measure_subtrees(plan, below);
    if (total < threaded_from_seconds)
        self->threads = 1;
    const double longest = total / host_shares(self->threads);
    for (int32_t index = plan->front_count - 1; index >= 0; index--) {
        const front *current = &plan->fronts[index];
        atomic_init(&self->finished[index], 0);
        if (self->threads > 1 && below[index].seconds > longest)
            self->roles[index] = FRONT_ON_TOP;
        else if (current->parent < 0 || self->roles[current->parent] == FRONT_ON_TOP)
            self->roles[index] = FRONT_SUBTREE_ROOT;
        else
            self->roles[index] = FRONT_IN_SUBTREE;
    }

    /* A leaf on top is listed too, since a walk has to start there. */
    for (int32_t index = 0; index < plan->front_count; index++)
        if (self->roles[index] == FRONT_SUBTREE_ROOT ||
            (self->roles[index] == FRONT_ON_TOP && plan->fronts[index].child_count == 0))
            below[self->subtree_count++] = below[index];
    if (self->threads > 1)
        qsort(below, (size_t)self->subtree_count, sizeof *below, longest_first);
    VESTA_TRY(ARENA_ARRAY(memory, self->subtrees, self->subtree_count));
    for (int32_t k = 0; k < self->subtree_count; k++)
        self->subtrees[k] = below[k];
    return VESTA_OK;
}

vesta_status front_schedule_create(const front_plan *plan, int threads, arena *memory,
                                   front_schedule *self)
{
    *self = (front_schedule){.plan = plan, .threads = threads};
    arena scratch = {0};
    const vesta_status status = cut_tree(self, &scratch, memory);
    arena_release(&scratch);
    return status;
}

void walk_up(const front_schedule *self, front_visitor *visit, void *work)
{
    const front *fronts = self->plan->fronts;
#pragma omp parallel for schedule(dynamic) num_threads(self->threads)
    for (int32_t k = 0; k < self->subtree_count; k++) {
        const int thread = omp_get_thread_num();
        const index_range range = self->subtrees[k].fronts;
        for (int32_t index = range.first; index < range.end; index++)
            visit(work, index, thread);
        for (int32_t index = fronts[range.end - 1].parent;
             index >= 0 && ++self->finished[index] == fronts[index].child_count;
             index = fronts[index].parent) {
            self->finished[index] = 0;
            visit(work, index, thread);
        }
    }
}

/* Follows one path down the top, and starts a task where it forks: a few times for each thread. */
static void descend(const front_schedule *self, int32_t start, front_visitor *visit, void *work)
{
    for (int32_t index = start; index >= 0;) {
        const front *current = &self->plan->fronts[index];
        visit(work, index, omp_get_thread_num());
        index = -1;
        for (int32_t k = 0; k < current->child_count; k++) {
            const int32_t child = self->plan->children[current->first_child + k];
            if (self->roles[child] != FRONT_ON_TOP)
                continue;
            if (index >= 0) {
#pragma omp task
                descend(self, child, visit, work);
            } else {
                index = child;
            }
        }
    }
}

void walk_down(const front_schedule *self, front_visitor *visit, void *work)
{
    const front_plan *plan = self->plan;
#pragma omp parallel num_threads(self->threads)
    {
#pragma omp single
        for (int32_t index = 0; index < plan->front_count; index++) {
            if (self->roles[index] == FRONT_ON_TOP && plan->fronts[index].parent < 0) {
#pragma omp task
                descend(self, index, visit, work);
            }
        }
#pragma omp for schedule(dynamic) nowait
        for (int32_t k = 0; k < self->subtree_count; k++) {
            const index_range range = self->subtrees[k].fronts;
            for (int32_t index = range.end - 1; index >= range.first; index--)
                if (self->roles[index] != FRONT_ON_TOP)
                    visit(work, index, omp_get_thread_num());
        }
    }
}
