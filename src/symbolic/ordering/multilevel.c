/*
 * Coarsens the graph, cuts the coarsest one, and improves the separator at each level on the way
 * back: Karypis and Kumar, "A fast and high quality multilevel scheme for partitioning irregular
 * graphs", SIAM J. Sci. Comput. 20, 1998. Below the levels that pieces inherit, the search forks:
 * each fork coarsens further in its own way, and the best cut goes on.
 */
#include "symbolic/ordering/multilevel.h"

#include "base/scramble.h"
#include "symbolic/ordering/sweep.h"

enum {
    FORK_RATIO = 24, /* A graph this many times smaller is cheap to search several times. */
    FORKS = 3,
    LEAST_SHARED = 2 * COARSEST, /* Leaves each fork a level of its own. */
    COARSEST_SWEEPS = 2,
    TASK_FROM = 200
};

typedef struct forking {
    const coarse_graph *base;   /* The last level that the forks share. */
    const coarse_graph *judged; /* The level at which they are compared. */
    int64_t weight;
    uint64_t seed;
    bisection cuts[FORKS];
    vesta_status statuses[FORKS];
} forking;

/* Carries `rough` from the level `coarse` up to `fine`, and improves it at each one on the way. */
static vesta_status uncoarsen(const move_workspace *moves, const coarse_graph *fine,
                              const coarse_graph *coarse, bisection rough, arena *scratch,
                              bisection *cut)
{
    const int32_t count = fine->graph.vertices;
    if (fine == coarse) {
        bisection_copy(&rough, count, cut);
        return VESTA_OK;
    }
    if (fine->coarser != coarse) {
        bisection next;
        VESTA_TRY(ARENA_ARRAY(scratch, next.sides, fine->coarser->graph.vertices));
        VESTA_TRY(uncoarsen(moves, fine->coarser, coarse, rough, scratch, &next));
        rough = next;
    }
    const int32_t *of_finer = fine->coarser->of_finer;
    uint8_t *sides = cut->sides;
    for (int32_t vertex = 0; vertex < count; vertex++)
        sides[vertex] = rough.sides[of_finer[vertex]];
    memcpy(cut->weights, rough.weights, sizeof cut->weights);
    improve_separator(moves, &fine->graph, cut);
    return VESTA_OK;
}

static vesta_status search_fork(const forking *self, uint64_t seed, arena *scratch, bisection *cut)
{
    coarse_graph own = *self->base;
    move_workspace moves;
    sweeps swept;
    bisection at_last = {0};
    bisection at_base;
    VESTA_TRY(move_workspace_create(self->judged->graph.vertices, scratch, &moves));
    VESTA_TRY(ARENA_ARRAY(scratch, at_base.sides, own.graph.vertices));
    VESTA_TRY(hierarchy_deepen(&own, self->weight, COARSEST, seed, scratch));
    const coarse_graph *last = hierarchy_last(&own);
    VESTA_TRY(sweep_graph(&last->graph, self->weight, scramble_below(seed, last->graph.vertices),
                          COARSEST_SWEEPS, scratch, &swept));
    take_best_sweep(&moves, &last->graph, &swept, &at_last);
    VESTA_TRY(uncoarsen(&moves, &own, last, at_last, scratch, &at_base));
    return uncoarsen(&moves, self->judged, self->base, at_base, scratch, cut);
}

static void search_forks(void *data, slice part)
{
    forking *self = data;
    for (int32_t fork = part.first; fork < part.end; fork++) {
        arena scratch = {0};
        self->statuses[fork] =
            search_fork(self, scramble(self->seed + fork), &scratch, &self->cuts[fork]);
        arena_release(&scratch);
    }
}

vesta_status multilevel_cut(coarse_graph *whole, int64_t weight, bool thorough, uint64_t seed,
                            const move_workspace *moves, arena *memory, bisection *cut)
{
    const int32_t goal = whole->graph.vertices / FORK_RATIO;
    VESTA_TRY(hierarchy_deepen(whole, weight, (int32_t)larger(goal, LEAST_SHARED), seed, memory));
    const coarse_graph *base = hierarchy_last(whole);
    forking self = {base, thorough ? whole : base, weight, .seed = seed};
    const int32_t count = self.judged->graph.vertices;
    const int forks = thorough || goal >= COARSEST ? FORKS : 1;
    for (int fork = 0; fork < forks; fork++)
        VESTA_TRY(ARENA_ARRAY(memory, self.cuts[fork].sides, count));
    for_each_slice(forks, count >= TASK_FROM ? forks : 1, search_forks, &self);
    bisection best = self.cuts[0];
    for (int fork = 0; fork < forks; fork++) {
        VESTA_TRY(self.statuses[fork]);
        if (bisection_cost(self.cuts[fork].weights) < bisection_cost(best.weights))
            best = self.cuts[fork];
    }
    VESTA_TRY(ARENA_ARRAY(memory, cut->sides, whole->graph.vertices));
    return uncoarsen(moves, whole, self.judged, best, memory, cut);
}
