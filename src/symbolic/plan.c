#include "symbolic/plan.h"

#include "base/sizes.h"
#include "symbolic/layout.h"
#include "symbolic/ordering.h"

/* One ordering, followed as far as its predicted time. */
typedef struct candidate {
    vesta_ordering ordering;
    vesta_status status;
    arena memory;
    supernode_tree supernodes;
    front_tree fronts;
} candidate;

static vesta_status evaluate(const twin_graph *twins, const front_costs *costs, candidate *self)
{
    int32_t *order = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->memory, order, twins->graph.vertices));
    VESTA_TRY(order_graph(&twins->graph, twins->groups, self->ordering, order));
    VESTA_TRY(supernode_tree_create(&twins->graph, order, &self->memory, &self->supernodes));
    return front_tree_create(&self->supernodes, costs, &self->memory, &self->fronts);
}

static vesta_status create(const block_pattern *pattern, const plan_options *options,
                           candidate *best, arena *scratch, arena *host, front_plan *plan)
{
    const int threads = (int)larger(options->threads, 1);
    graph blocks;
    twin_graph twins;
    VESTA_TRY(graph_from_pattern(pattern, threads, scratch, &blocks));
    VESTA_TRY(twin_graph_create(&blocks, options->groups,
                                options->ordering == VESTA_ORDERING_NATURAL, threads, scratch,
                                &twins));
    best->ordering = options->ordering == VESTA_ORDERING_AUTO ? VESTA_ORDERING_MINIMUM_DEGREE
                                                              : options->ordering;
    VESTA_TRY(evaluate(&twins, &options->costs, best));

    *plan = (front_plan){.ordering = best->ordering,
                         .nonzeros = best->supernodes.nonzeros,
                         .flops = best->supernodes.flops};
    const layout_input input = {pattern, &twins, &best->supernodes, &best->fronts, threads};
    VESTA_TRY(lay_out_plan(&input, host, plan));
    forecast exact;
    VESTA_TRY(forecast_fronts(plan->fronts, plan->front_count, &options->costs, &exact));
    plan->predicted_seconds = exact.seconds;
    return VESTA_OK;
}

vesta_status front_plan_create(const block_pattern *pattern, const plan_options *options,
                               arena *host, front_plan *plan)
{
    arena scratch = {0};
    candidate best = {0};
    const vesta_status status = create(pattern, options, &best, &scratch, host, plan);
    arena_release(&best.memory);
    arena_release(&scratch);
    return status;
}
