/*
 * The queue of a breadth-first search separates what is done from what is unseen, at every moment.
 * From a pseudo-peripheral vertex this is the separator of George and Liu, "An automatic nested
 * dissection algorithm for irregular finite element problems", SIAM J. Numer. Anal. 15, 1978.
 */
#include "symbolic/ordering/sweep.h"

enum {
    MAX_CRUMBS = 40, /* More would keep the graph from being coarsened. */
    CRUMB_RATIO = 16,
    STRIDE_RATIO = 8, /* The root of the vertices, over this, is a small part of a frontier. */
    WORD_BITS = 64
};

_Static_assert(LEFT == 0 && RIGHT == 1, "a side tells whether a vertex is unseen");

/* At about the same cost a sweep's cut is the smoother one, and its sides are easier to cut. */
static const double sweep_bonus = 1.03;

/* Improvement seldom gains a greater share than this over the root of the number of vertices. */
static const double improvement_reach = 60;

/*
 * Queues the vertex's neighbors that are still on the right, moves them left, and adds up their
 * weight. They are first gathered as bits, which takes neither a branch nor a store.
 */
static inline int32_t visit(const graph *whole, int32_t vertex, uint8_t *sides, int32_t *queue,
                            int32_t tail, int64_t *weight)
{
    const int64_t last = whole->starts[vertex + 1];
    for (int64_t edge = whole->starts[vertex]; edge < last; edge += WORD_BITS) {
        const int32_t *others = whole->neighbors + edge;
        uint64_t found = 0;
        for (int64_t i = smaller(last - edge, WORD_BITS) - 1; i >= 0; i--)
            found = 2 * found + sides[others[i]];
        for (; found != 0; found &= found - 1) {
            const int32_t other = others[__builtin_ctzll(found)];
            queue[tail++] = other;
            sides[other] = LEFT;
            *weight += whole->weights[other];
        }
    }
    return tail;
}

/* Queues from `tail` on all that `start` reaches and that is unseen, and returns the new tail. */
static int32_t flood(graph whole, int32_t start, uint8_t *unseen, int32_t *queue, int32_t tail)
{
    queue[tail] = start;
    unseen[start] = LEFT;
    int64_t weight = 0;
    for (int32_t head = tail++; head < tail; head++) {
        graph_prefetch(&whole, queue, head, tail);
        tail = visit(&whole, queue[head], unseen, queue, tail, &weight);
    }
    return tail;
}

vesta_status breadth_first_order(const graph *whole, arena *scratch, int32_t *order,
                                 int32_t *components)
{
    uint8_t *unseen = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, unseen, whole->vertices));
    memset(unseen, RIGHT, (size_t)whole->vertices);
    *components = 0;
    for (int32_t vertex = 0, tail = 0; tail < whole->vertices; vertex++) {
        if (unseen[vertex]) {
            tail = flood(*whole, vertex, unseen, order, tail);
            ++*components;
        }
    }
    return VESTA_OK;
}

static int64_t weight_of(const graph *whole, const int32_t *vertices, int32_t count)
{
    int64_t weight = 0;
    for (int32_t i = 0; i < count; i++)
        weight += whole->weights[vertices[i]];
    return weight;
}

/*
 * Separators often close in a few vertices. Such crumbs cause no fill on either side, so they stay
 * on the right, where splitting them off would take a round of its own.
 */
static bool are_crumbs(int32_t count, int64_t weight, int64_t total)
{
    return count <= MAX_CRUMBS && weight * CRUMB_RATIO <= total;
}

/* The left takes each component that brings it nearer to half the weight. */
static void split_components(const graph *whole, int64_t weight, uint8_t *unseen, int32_t *queue,
                             bisection *cut)
{
    memset(unseen, RIGHT, (size_t)whole->vertices);
    memset(cut->weights, 0, sizeof cut->weights);
    for (int32_t vertex = 0; vertex < whole->vertices; vertex++) {
        if (!unseen[vertex])
            continue;
        const int32_t size = flood(*whole, vertex, unseen, queue, 0);
        const int64_t own = weight_of(whole, queue, size);
        const bool left = 2 * own <= weight && 2 * cut->weights[LEFT] + own < weight;
        cut->weights[left ? LEFT : RIGHT] += own;
        for (int32_t i = 0; i < size; i++)
            cut->sides[queue[i]] = left ? LEFT : RIGHT;
    }
}

/*
 * Grows the left side from `start`, and keeps the best frontier that it passes. Gives up once the
 * left weighs `limit`. Returns how many vertices it has reached, which `queue` lists.
 */
static int32_t sweep_from(graph whole, int64_t weight, int64_t limit, int32_t start, int32_t *queue,
                          bisection *cut)
{
    uint8_t *sides = cut->sides;
    memset(sides, RIGHT, (size_t)whole.vertices);
    int32_t tail = 0;
    queue[tail++] = start;
    sides[start] = LEFT;
    int64_t left = 0;
    int64_t reached = whole.weights[start];
    int32_t best_head = 0;
    int32_t best_tail = 1;
    double best_cost = INFINITY;
    *cut = (bisection){sides, {0, weight - reached, reached}};
    const int32_t stride = 1 + (int32_t)(sqrt(whole.vertices) / STRIDE_RATIO);
    for (int32_t head = 0; head < tail && left < limit;) {
        for (const int64_t stop = (int64_t)head + stride; head < tail && head < stop; head++) {
            tail = visit(&whole, queue[head], sides, queue, tail, &reached);
            left += whole.weights[queue[head]];
        }
        const bisection now = {sides, {left, weight - reached, reached - left}};
        const double cost = bisection_cost(now.weights);
        if (cost < best_cost && reached > left) {
            *cut = now;
            best_cost = cost;
            best_head = head;
            best_tail = tail;
        }
    }
    for (int32_t i = best_head; i < tail; i++)
        sides[queue[i]] = i < best_tail ? SEPARATOR : RIGHT;
    return tail;
}

static void sort_last_cut(sweeps *self)
{
    const bisection last = self->cuts[self->count - 1];
    int place = self->count - 1;
    for (;
         place > 0 && bisection_cost(last.weights) < bisection_cost(self->cuts[place - 1].weights);
         place--)
        self->cuts[place] = self->cuts[place - 1];
    self->cuts[place] = last;
}

vesta_status sweep_graph(const graph *whole, int64_t weight, int32_t start, int count,
                         arena *memory, sweeps *result)
{
    const int32_t vertices = whole->vertices;
    int32_t *queue = NULL;
    uint8_t *sides = NULL;
    VESTA_TRY(ARENA_ARRAY(memory, queue, (int64_t)vertices + 1));
    VESTA_TRY(ARENA_ARRAY(memory, sides, larger(count, 2) * vertices));
    *result = (sweeps){1, {{.sides = sides}}};
    int32_t reached = sweep_from(*whole, weight, weight, start, queue, result->cuts);
    if (reached < vertices && are_crumbs(reached, weight_of(whole, queue, reached), weight))
        reached = sweep_from(*whole, weight, weight, vertices / 2, queue, result->cuts);
    if (reached < vertices &&
        !are_crumbs(vertices - reached, weight - weight_of(whole, queue, reached), weight)) {
        split_components(whole, weight, sides + vertices, queue, result->cuts);
        return VESTA_OK;
    }
    while (result->count < count) {
        bisection *cut = &result->cuts[result->count];
        cut->sides = sides + (int64_t)result->count++ * vertices;
        /* What the last sweep has still to pass, the one before passed from the other end. */
        const int64_t limit = result->count < count ? weight : weight - weight / 4;
        reached = sweep_from(*whole, weight, limit, queue[reached - 1], queue, cut);
        sort_last_cut(result);
    }
    return VESTA_OK;
}

void take_best_sweep(const move_workspace *moves, const graph *whole, sweeps *swept, bisection *cut)
{
    const double hope = 1 + improvement_reach / sqrt(whole->vertices);
    double best = sweep_bonus * bisection_cost(cut->weights);
    for (bisection *next = swept->cuts; next < swept->cuts + swept->count; next++) {
        if (bisection_cost(next->weights) > hope * best)
            return;
        improve_separator(moves, whole, next);
        if (bisection_cost(next->weights) <= best) {
            *cut = *next;
            best = bisection_cost(cut->weights);
        }
    }
}
