/*
 * Finds a vertex separator in two ways, and keeps the better. The multilevel method coarsens the
 * graph, cuts the coarsest one, and improves the separator at each level on the way back: Karypis
 * and Kumar, "A fast and high quality multilevel scheme for partitioning irregular graphs", SIAM J.
 * Sci. Comput. 20, 1998. A sweep searches breadth first from a pseudo-peripheral vertex, and
 * improves the best frontier that it passes.
 */
#include "symbolic/ordering/separator.h"

#include "base/scramble.h"
#include "symbolic/ordering/coarsen.h"

#include <math.h>
#include <string.h>

enum {
    MULTILEVEL_FROM = 250, /* In a smaller graph, sweeps alone find nearly as good a separator. */
    COARSEST = 40,         /* Few vertices, yet enough to tell a good cut from a bad one. */
    SWEEPS = 2,
    FORK_RATIO = 24, /* A graph this many times smaller is cheap to search several times. */
    FORKS = 3,
    TASK_FROM = 1000
};

typedef struct search {
    move_workspace moves;
    int32_t *queue;     /* [vertices] */
    int64_t weight;     /* of the graph */
    int32_t fork_below; /* The first level this small is searched FORKS times. */
    uint64_t seed;
} search;

static uint64_t next_seed(search *self)
{
    return self->seed = scramble(self->seed);
}

/* Queues all that `start` reaches and that is still on the right, moves it left, and counts it. */
static int32_t flood(const graph *whole, int32_t start, uint8_t *sides, int32_t *queue)
{
    int32_t tail = 0;
    queue[tail++] = start;
    sides[start] = LEFT;
    for (int32_t head = 0; head < tail; head++) {
        const int64_t last = whole->starts[queue[head] + 1];
        for (int64_t edge = whole->starts[queue[head]]; edge < last; edge++) {
            const int32_t other = whole->neighbors[edge];
            queue[tail] = other;
            tail += sides[other] == RIGHT;
            sides[other] = LEFT;
        }
    }
    return tail;
}

/*
 * Grows the left side of a connected graph breadth first from `start`. The queue separates it from
 * the rest at every moment; this takes the best moment, and improves it. Returns the last vertex.
 */
static int32_t sweep_from(const search *self, const graph *whole, int32_t start, bisection *cut)
{
    int32_t *queue = self->queue;
    uint8_t *sides = cut->sides;
    memset(sides, RIGHT, (size_t)whole->vertices);
    int32_t tail = 0;
    queue[tail++] = start;
    sides[start] = LEFT;
    int64_t left = 0;
    int64_t reached = whole->weights[start];
    int32_t best_head = 0;
    int32_t best_tail = 1;
    double best_cost = INFINITY;
    *cut = (bisection){sides, {0, self->weight - reached, reached}};
    for (int32_t head = 0; head < tail; head++) {
        const int64_t last = whole->starts[queue[head] + 1];
        for (int64_t edge = whole->starts[queue[head]]; edge < last; edge++) {
            const int32_t other = whole->neighbors[edge];
            const int32_t is_new = sides[other] == RIGHT;
            queue[tail] = other;
            tail += is_new;
            reached += (int64_t)is_new * whole->weights[other];
            sides[other] = LEFT;
        }
        left += whole->weights[queue[head]];
        const bisection now = {sides, {left, self->weight - reached, reached - left}};
        const double cost = bisection_cost(now.weights);
        if (cost < best_cost) {
            *cut = now;
            best_cost = cost;
            best_head = head + 1;
            best_tail = tail;
        }
    }
    for (int32_t i = best_head; i < tail; i++)
        sides[queue[i]] = i < best_tail ? SEPARATOR : RIGHT;
    improve_separator(&self->moves, whole, cut);
    return queue[tail - 1];
}

static void keep_better(const bisection *candidate, int32_t vertices, bisection *best)
{
    if (bisection_cost(candidate->weights) < bisection_cost(best->weights)) {
        memcpy(best->sides, candidate->sides, (size_t)vertices);
        memcpy(best->weights, candidate->weights, sizeof best->weights);
    }
}

/* Each sweep starts where the last one ended, which is a pseudo-peripheral vertex. */
static vesta_status sweep_repeatedly(const search *self, const graph *whole, int32_t start,
                                     arena *scratch, bisection *cut)
{
    bisection candidate;
    VESTA_TRY(ARENA_ARRAY(scratch, candidate.sides, whole->vertices));
    start = sweep_from(self, whole, start, cut);
    for (int number = 1; number < SWEEPS; number++) {
        start = sweep_from(self, whole, start, &candidate);
        keep_better(&candidate, whole->vertices, cut);
    }
    return VESTA_OK;
}

static vesta_status separate(search *self, const coarse_graph *fine, bisection *cut);

/* Each level sheds an eighth of its vertices at least, which bounds the recursion. */
static vesta_status separate_coarser(search *self, const coarse_graph *fine, arena *scratch,
                                     bisection *cut)
{
    const int32_t count = fine->graph.vertices;
    coarse_graph coarse = *fine;
    if (count > COARSEST)
        VESTA_TRY(coarsen(fine, 2 * self->weight / COARSEST, next_seed(self), scratch, &coarse));
    if (coarse.graph.vertices >= count - count / 8)
        return sweep_repeatedly(self, &fine->graph, scramble_below(next_seed(self), count), scratch,
                                cut);

    bisection rough;
    VESTA_TRY(ARENA_ARRAY(scratch, rough.sides, coarse.graph.vertices));
    VESTA_TRY(separate(self, &coarse, &rough));
    if (count > self->fork_below && coarse.graph.vertices <= self->fork_below) {
        bisection candidate;
        VESTA_TRY(ARENA_ARRAY(scratch, candidate.sides, coarse.graph.vertices));
        for (int number = 1; number < FORKS; number++) {
            VESTA_TRY(separate(self, &coarse, &candidate));
            keep_better(&candidate, coarse.graph.vertices, &rough);
        }
    }
    for (int32_t vertex = 0; vertex < count; vertex++)
        cut->sides[vertex] = rough.sides[coarse.of_finer[vertex]];
    memcpy(cut->weights, rough.weights, sizeof cut->weights);
    improve_separator(&self->moves, &fine->graph, cut);
    return VESTA_OK;
}

static vesta_status separate(search *self, const coarse_graph *fine, bisection *cut)
{
    arena scratch = {0};
    const vesta_status status = separate_coarser(self, fine, &scratch, cut);
    arena_release(&scratch);
    return status;
}

static vesta_status start_search(const graph *whole, uint64_t seed, arena *memory, search *self)
{
    *self = (search){
        .weight = graph_weight(whole), .fork_below = whole->vertices / FORK_RATIO, .seed = seed};
    VESTA_TRY(move_workspace_create(whole->vertices, memory, &self->moves));
    return ARENA_ARRAY(memory, self->queue, (int64_t)whole->vertices + 1);
}

/* Coarsening blurs the slanted planes that cut a lattice best, and sweeps find just those. */
static vesta_status separate_connected(const graph *whole, int32_t peripheral, uint64_t seed,
                                       arena *memory, bisection *cut)
{
    search sweeping;
    VESTA_TRY(start_search(whole, seed, memory, &sweeping));
    if (whole->vertices < MULTILEVEL_FROM)
        return sweep_repeatedly(&sweeping, whole, peripheral, memory, cut);

    search multilevel;
    bisection candidate;
    VESTA_TRY(start_search(whole, seed, memory, &multilevel));
    VESTA_TRY(ARENA_ARRAY(memory, candidate.sides, whole->vertices));
    vesta_status swept = VESTA_OK;
    vesta_status status = VESTA_OK;
#pragma omp taskgroup
    {
#pragma omp task shared(swept, sweeping) if (whole->vertices >= TASK_FROM)
        swept = sweep_repeatedly(&sweeping, whole, peripheral, memory, cut);
        status = separate(&multilevel, &(coarse_graph){.graph = *whole}, &candidate);
    }
    VESTA_TRY(first_failure(swept, status));
    keep_better(&candidate, whole->vertices, cut);
    return VESTA_OK;
}

/* Needs no separator: the left takes each component that brings it nearer to half the weight. */
static void split_components(const graph *whole, int32_t first_size, int32_t *sweep,
                             uint8_t *unseen, bisection *cut)
{
    const int64_t total = graph_weight(whole);
    int32_t vertex = 0;
    for (int32_t first = 0, size = first_size;;) {
        int64_t weight = 0;
        for (int32_t i = first; i < first + size; i++)
            weight += whole->weights[sweep[i]];
        const bool left = 2 * weight <= total && 2 * cut->weights[LEFT] + weight < total;
        cut->weights[left ? LEFT : RIGHT] += weight;
        for (int32_t i = first; i < first + size; i++)
            cut->sides[sweep[i]] = left ? LEFT : RIGHT;
        first += size;
        if (first == whole->vertices)
            return;
        while (unseen[vertex] != RIGHT)
            vertex++;
        size = flood(whole, vertex, unseen, sweep + first);
    }
}

vesta_status find_separator(const graph *whole, uint64_t seed, arena *memory, bisection *cut,
                            int32_t *sweep)
{
    uint8_t *unseen = NULL;
    *cut = (bisection){0};
    VESTA_TRY(ARENA_ARRAY(memory, cut->sides, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(memory, unseen, whole->vertices));
    memset(unseen, RIGHT, (size_t)whole->vertices);
    const int32_t reached = flood(whole, 0, unseen, sweep);
    if (reached == whole->vertices)
        return separate_connected(whole, sweep[reached - 1], seed, memory, cut);
    split_components(whole, reached, sweep, unseen, cut);
    return VESTA_OK;
}
