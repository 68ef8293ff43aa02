/*
 * Computes a fill-reducing ordering. Vertices whose place is obvious are peeled off first, and
 * nested dissection or minimum degree orders the rest. The caller's elimination groups are
 * constraints for CAMD, as in Ceres. Dissection ignores them, and a stable sort imposes them.
 */
#include "symbolic/ordering/ordering.h"

#include "base/sort.h"
#include "symbolic/ordering/dissection.h"
#include "symbolic/ordering/minimum_degree.h"
#include "symbolic/ordering/peel.h"

/* Stable, so each group keeps its order. Also counts the groups. */
static vesta_status sort_by_group(const int32_t *groups, int32_t count, arena *scratch,
                                  int32_t *order, int32_t *group_count)
{
    int64_t *keys = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, keys, count));
    for (int32_t step = 0; step < count; step++)
        keys[step] = key_of(groups[order[step]], step);
    sort_keys(keys, count);
    for (int32_t step = 0; step < count; step++)
        keys[step] = order[key_index(keys[step])];
    *group_count = 0;
    for (int32_t step = 0; step < count; step++) {
        order[step] = (int32_t)keys[step];
        *group_count += step == 0 || groups[order[step]] != groups[order[step - 1]];
    }
    return VESTA_OK;
}

/* Numbers the groups that occur in the core from zero. */
static vesta_status number_stages(const graph_core *core, const int32_t *groups, arena *scratch,
                                  int32_t **stages)
{
    const int32_t count = core->graph.vertices;
    int64_t *keys = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, keys, count));
    VESTA_TRY(ARENA_ARRAY(scratch, *stages, count));
    for (int32_t vertex = 0; vertex < count; vertex++)
        keys[vertex] = key_of(groups[core->originals[vertex]], vertex);
    sort_keys(keys, count);
    int32_t stage = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t vertex = key_index(keys[i]);
        stage += i > 0 && key_rank(keys[i]) != key_rank(keys[i - 1]);
        (*stages)[vertex] = stage;
    }
    return VESTA_OK;
}

static vesta_status reduce_fill(const graph *whole, const int32_t *groups, vesta_ordering method,
                                arena *scratch, int32_t *order)
{
    const bool dissects = method == VESTA_ORDERING_NESTED_DISSECTION;
    graph_core core;
    VESTA_TRY(peel_graph(whole, groups, dissects, scratch, order, &core));
    int32_t *core_order = order + core.first_step;
    int32_t *stages = NULL;
    if (groups && !dissects)
        VESTA_TRY(number_stages(&core, groups, scratch, &stages));
    VESTA_TRY(dissects ? dissection_order(&core.graph, core_order)
                       : minimum_degree_order(&core.graph, stages, core_order));
    for (int32_t step = 0; step < core.graph.vertices; step++)
        core_order[step] = core.originals[core_order[step]];
    return VESTA_OK;
}

static vesta_status find_order(const graph *whole, const int32_t *groups, vesta_ordering method,
                               arena *scratch, int32_t *order)
{
    int32_t group_count = 1;
    for (int32_t step = 0; step < whole->vertices; step++)
        order[step] = step;
    if (groups)
        VESTA_TRY(sort_by_group(groups, whole->vertices, scratch, order, &group_count));
    if (method == VESTA_ORDERING_NATURAL || group_count == whole->vertices)
        return VESTA_OK;
    VESTA_TRY(reduce_fill(whole, groups, method, scratch, order));
    /* Separators and dense rows were chosen without regard to the groups. */
    return groups ? sort_by_group(groups, whole->vertices, scratch, order, &group_count) : VESTA_OK;
}

vesta_status order_graph(const graph *whole, const int32_t *groups, vesta_ordering method,
                         int32_t *order)
{
    arena scratch = {0};
    const vesta_status status = find_order(whole, groups, method, &scratch, order);
    arena_release(&scratch);
    return status;
}
