/*
 * Coarsening each piece of a dissection afresh would be most of the work. A cut changes only the
 * coarse vertices beside it, so each side takes its share of the levels that are there.
 */
#include "symbolic/ordering/hierarchy.h"

#include "base/scramble.h"

#include <string.h>

/*
 * A level with more of the edges below it has many that only vertices outside the piece gave it, as
 * in a graph with no small separators. It is better made anew.
 */
static const double most_edge_share = 0.8;

vesta_status hierarchy_deepen(coarse_graph *top, int64_t weight, int32_t goal, uint64_t seed,
                              arena *memory)
{
    coarse_graph *last = hierarchy_last(top);
    while (last->graph.vertices > goal) {
        const int32_t count = last->graph.vertices;
        coarse_graph *next = NULL;
        VESTA_TRY(ARENA_ARRAY(memory, next, 1));
        seed = scramble(seed);
        VESTA_TRY(coarsen(last, 2 * weight / COARSEST, seed, memory, next));
        /* Each level sheds an eighth of its vertices at least, which bounds their number. */
        if (next->graph.vertices >= count - count / 8)
            break;
        last->coarser = next;
        last = next;
    }
    return VESTA_OK;
}

/*
 * Numbers the vertices of `level` that stand for the `count` members of the level below. `kept`
 * lists them, and may be `members` itself; `places` is its inverse. Returns their count.
 */
static int32_t number_kept(const coarse_graph *level, const int32_t *members, int32_t count,
                           int32_t *places, int32_t *kept, int32_t *of_finer)
{
    memset(places, -1, (size_t)level->graph.vertices * sizeof *places);
    int32_t kept_count = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t vertex = level->of_finer[members[i]];
        const int32_t is_new = places[vertex] < 0;
        kept[kept_count] = vertex;
        places[vertex] += (kept_count + 1) & -is_new;
        of_finer[i] = places[vertex];
        kept_count += is_new;
    }
    return kept_count;
}

/* Edge weights are left behind: the few levels that are added later do as well without them. */
static vesta_status inherit_levels(const coarse_graph *level, const int32_t *members,
                                   arena *scratch, arena *memory, coarse_graph *part)
{
    int32_t *places = NULL;
    int32_t *kept = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, places, level->graph.vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, kept, part->graph.vertices));
    for (; level; level = level->coarser) {
        const graph *finer = &part->graph;
        coarse_graph next = {0};
        VESTA_TRY(ARENA_ARRAY(memory, next.of_finer, finer->vertices));
        const int32_t count =
            number_kept(level, members, finer->vertices, places, kept, next.of_finer);
        if (count < COARSEST)
            break;
        VESTA_TRY(graph_induce(&level->graph, kept, count, places, memory, &next.graph));
        if ((double)graph_edge_ends(&next.graph) > most_edge_share * (double)graph_edge_ends(finer))
            break;
        memset(next.graph.weights, 0, (size_t)count * sizeof *next.graph.weights);
        for (int32_t vertex = 0; vertex < finer->vertices; vertex++)
            next.graph.weights[next.of_finer[vertex]] += finer->weights[vertex];
        VESTA_TRY(ARENA_ARRAY(memory, part->coarser, 1));
        part = part->coarser;
        *part = next;
        members = kept;
    }
    return VESTA_OK;
}

vesta_status hierarchy_inherit(const coarse_graph *whole, const int32_t *members, arena *memory,
                               coarse_graph *part)
{
    if (!whole->coarser)
        return VESTA_OK;
    arena scratch = {0};
    const vesta_status status = inherit_levels(whole->coarser, members, &scratch, memory, part);
    arena_release(&scratch);
    return status;
}
