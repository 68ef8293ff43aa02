/*
 * Finds a vertex separator in two ways, and keeps the better. The multilevel method serves
 * irregular graphs. But coarsening blurs the slanted planes that cut a lattice best, and sweeps
 * find just those.
 */
#include "symbolic/ordering/separator.h"

#include "symbolic/ordering/multilevel.h"
#include "symbolic/ordering/sweep.h"

enum {
    USUAL_SWEEPS = 2,
    LARGE_FROM = 100000, /* Here the whole team would wait for one more sweep. */
    TASK_FROM = 1000
};

typedef struct search {
    coarse_graph *whole;
    search_options options;
    int64_t weight;
    move_workspace moves;
    arena sweep_memory; /* An arena serves one thread. */
    sweeps swept;
} search;

/* In breadth-first order the last vertex is the furthest from the first, and so peripheral. */
static vesta_status sweep(search *self)
{
    const graph *fine = &self->whole->graph;
    const int count =
        self->options.thorough && fine->vertices < LARGE_FROM ? MAX_SWEEPS : USUAL_SWEEPS;
    return sweep_graph(fine, self->weight, fine->vertices - 1, count, &self->sweep_memory,
                       &self->swept);
}

static vesta_status search_levels(const search *self, arena *memory, bisection *cut)
{
    return multilevel_cut(self->whole, self->weight, self->options.thorough, self->options.seed,
                          &self->moves, memory, cut);
}

static vesta_status search_both_ways(search *self, arena *memory, bisection *cut)
{
    const int32_t count = self->whole->graph.vertices;
    if (count < TASK_FROM || self->options.may_fall_apart) {
        VESTA_TRY(sweep(self));
        const bool falls_apart = self->swept.cuts[0].weights[SEPARATOR] == 0;
        return count < MULTILEVEL_FROM || falls_apart ? VESTA_OK : search_levels(self, memory, cut);
    }
    vesta_status swept = VESTA_OK;
    vesta_status status = VESTA_OK;
#pragma omp taskgroup
    {
#pragma omp task shared(swept)
        swept = sweep(self);
        status = search_levels(self, memory, cut);
    }
    return first_failure(swept, status);
}

vesta_status find_separator(coarse_graph *whole, search_options options, arena *memory,
                            bisection *cut)
{
    const graph *fine = &whole->graph;
    options.thorough &= fine->vertices >= TASK_FROM;
    search self = {whole, options, .weight = graph_weight(fine)};
    bisection best = {0};
    VESTA_TRY(move_workspace_create(fine->vertices, memory, &self.moves));
    VESTA_TRY(ARENA_ARRAY(memory, cut->sides, fine->vertices));
    const vesta_status status = search_both_ways(&self, memory, &best);
    if (status == VESTA_OK) {
        take_best_sweep(&self.moves, fine, &self.swept, &best);
        bisection_copy(&best, fine->vertices, cut);
    }
    arena_release(&self.sweep_memory);
    return status;
}
