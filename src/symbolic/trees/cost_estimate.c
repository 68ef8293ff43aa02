/*
 * The time of a multifrontal factorization is estimated as its critical path plus its total work.
 * Its memory is the panels of L plus the update matrices that any schedule can have alive at once.
 */
#include "symbolic/trees/cost_estimate.h"

#include "symbolic/trees/tree.h"

#include <math.h>
#include <string.h>

typedef struct subtree_totals {
    double chain;   /* The longest one. */
    double updates; /* Of the heaviest set of fronts none of which lies above another. */
} subtree_totals;

vesta_status estimate_cost(const front *fronts, int32_t count, const front_costs *costs,
                           cost_estimate *result)
{
    arena scratch = {0};
    subtree_totals *below = NULL; /* The last entry is a parent for the roots. */
    VESTA_TRY(ARENA_ARRAY(&scratch, below, (int64_t)count + 1));
    memset(below, 0, ((size_t)count + 1) * sizeof *below);
    *result = (cost_estimate){0};
    for (int32_t index = 0; index < count; index++) {
        const front *self = &fronts[index];
        subtree_totals *above = &below[self->parent < 0 ? count : self->parent];
        above->chain = fmax(above->chain, below[index].chain + chain_seconds(costs, self->pivots));
        above->updates += fmax(below[index].updates, triangle_entries(self->rows - self->pivots));
        result->seconds += costs->front_seconds +
                           costs->entry_seconds * triangle_entries(self->rows) +
                           costs->flop_seconds * panel_flops(self->pivots, self->rows);
        result->entries += index_entries(self->rows) + (double)self->pivots * self->rows;
    }
    result->seconds += below[count].chain;
    /* Fronts write their update matrices while those of their children are still being read. */
    result->entries += 2 * below[count].updates;
    arena_release(&scratch);
    return VESTA_OK;
}
