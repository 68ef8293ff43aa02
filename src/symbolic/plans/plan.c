/*
 * The driver of the analysis, which does the job of cholmod_analyze(). It compresses the graph,
 * takes each candidate ordering through its elimination tree and amalgamation to a cost estimate,
 * and lays out the fastest one as a plan.
 */
#include "symbolic/plans/plan.h"

#include "base/threads.h"
#include "symbolic/graph/pattern_graph.h"
#include "symbolic/ordering/ordering.h"
#include "symbolic/plans/layout.h"

enum {
    TEAM_FROM = 200 /* Fewer vertices are ordered before other threads have woken up. */
};

/* Minimum degree cannot be shared between threads. This is roughly what it takes on one. */
static const double degree_vertex_seconds = 5e-7;
static const double degree_edge_end_seconds = 1e-7;

/* Up to here it ends no later than a dissection that runs beside it. */
static const double concurrent_degree_seconds = 0.02;

/* One ordering, followed as far as its predicted time. */
typedef struct candidate {
    vesta_ordering ordering;
    bool evaluated;
    vesta_status status;
    arena memory;
    supernode_tree supernodes;
    front_tree fronts;
} candidate;

typedef struct analysis {
    const block_pattern *pattern;
    plan_options options;
    arena scratch;
    compressed_graph compressed;
    candidate first, second;
} analysis;

static vesta_status evaluate(const analysis *self, candidate *result)
{
    const graph *whole = &self->compressed.graph;
    int32_t *order = NULL;
    result->evaluated = true;
    VESTA_TRY(ARENA_ARRAY(&result->memory, order, whole->vertices));
    VESTA_TRY(order_graph(whole, self->compressed.groups, result->ordering, order));
    VESTA_TRY(supernode_tree_create(whole, order, &result->memory, &result->supernodes));
    return front_tree_create(&result->supernodes, &self->options.costs, &result->memory,
                             &result->fronts);
}

static vesta_status evaluate_at_once(analysis *self, bool both)
{
#pragma omp taskgroup
    {
        if (both) {
#pragma omp task
            self->second.status = evaluate(self, &self->second);
        }
        self->first.status = evaluate(self, &self->first);
    }
    return first_failure(self->first.status, self->second.status);
}

/* The choice rests on sizes and costs, never on a clock, so that it repeats. */
static vesta_status evaluate_orderings(analysis *self)
{
    self->first.ordering = self->options.ordering;
    if (self->options.ordering != VESTA_ORDERING_AUTO)
        return evaluate(self, &self->first);

    const graph *whole = &self->compressed.graph;
    const double degree_seconds = degree_vertex_seconds * whole->vertices +
                                  degree_edge_end_seconds * (double)graph_edge_ends(whole);
    self->first.ordering = VESTA_ORDERING_NESTED_DISSECTION;
    self->second.ordering = VESTA_ORDERING_MINIMUM_DEGREE;
    VESTA_TRY(evaluate_at_once(self, degree_seconds <= concurrent_degree_seconds));
    /* On a large graph it seldom wins, so it is worth the wait only beside a slow factorization. */
    if (self->second.evaluated || degree_seconds > self->first.fronts.estimate.seconds)
        return VESTA_OK;
    const vesta_status status = evaluate(self, &self->second);
    self->second.evaluated = status == VESTA_OK;
    return status == VESTA_TOO_LARGE ? VESTA_OK : status;
}

static vesta_status plan_best_ordering(analysis *self, arena *host, front_plan *plan)
{
    const plan_options *options = &self->options;
    VESTA_TRY(evaluate_orderings(self));
    const bool second_wins = self->second.evaluated && self->second.fronts.estimate.seconds <=
                                                           self->first.fronts.estimate.seconds;
    const candidate *best = second_wins ? &self->second : &self->first;

    *plan = (front_plan){.ordering = best->ordering,
                         .nonzeros = best->supernodes.nonzeros,
                         .flops = best->supernodes.flops};
    const layout_input input = {self->pattern, &self->compressed, &best->supernodes, &best->fronts,
                                options->threads};
    VESTA_TRY(lay_out_plan(&input, host, plan));
    cost_estimate exact;
    VESTA_TRY(estimate_cost(plan->fronts, plan->front_count, &options->costs, &exact));
    plan->predicted_seconds = exact.seconds;
    return VESTA_OK;
}

static int team_size(const analysis *self)
{
    const plan_options *options = &self->options;
    const bool dissects = options->ordering == VESTA_ORDERING_AUTO ||
                          options->ordering == VESTA_ORDERING_NESTED_DISSECTION;
    return dissects && self->compressed.graph.vertices >= TEAM_FROM
               ? options->threads
               : threads_for(self->pattern->cells, options->threads);
}

static vesta_status analyze(analysis *self, arena *host, front_plan *plan)
{
    const plan_options *options = &self->options;
    graph blocks;
    VESTA_TRY(graph_from_pattern(self->pattern, options->threads, &self->scratch, &blocks));
    VESTA_TRY(compressed_graph_create(&blocks, options->groups,
                                      options->ordering == VESTA_ORDERING_NATURAL, options->threads,
                                      &self->scratch, &self->compressed));
    /* One thread leads, and the others take its tasks. The only barrier is at the end. */
    vesta_status status = VESTA_OK;
#pragma omp parallel num_threads(team_size(self))
#pragma omp master
    status = plan_best_ordering(self, host, plan);
    /* The message of a failed allocation may have stayed with another thread. */
    if (status == VESTA_OUT_OF_HOST_MEMORY)
        return VESTA_FAIL(status, "cannot allocate the host memory to order %d blocks",
                          self->pattern->row_blocks);
    return status;
}

vesta_status front_plan_create(const block_pattern *pattern, const plan_options *options,
                               arena *host, front_plan *plan)
{
    analysis self = {.pattern = pattern, .options = *options};
    self.options.threads = (int)larger(options->threads, 1);
    const vesta_status status = analyze(&self, host, plan);
    arena_release(&self.first.memory);
    arena_release(&self.second.memory);
    arena_release(&self.scratch);
    return status;
}

vesta_status front_plan_dense(int32_t order, int32_t leading, arena *host, front_plan *plan)
{
    *plan = (front_plan){.columns = order,
                         .front_count = 1,
                         .levels = 1,
                         .factor_entries = (int64_t)order * leading};
    VESTA_TRY(ARENA_ARRAY(host, plan->fronts, 1));
    plan->fronts[0] = (front){.pivots = order, .rows = order, .leading = leading, .parent = -1};
    return VESTA_OK;
}
