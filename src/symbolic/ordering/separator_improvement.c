/*
 * Improves a vertex separator by local moves, after Fiduccia and Mattheyses, "A linear-time
 * heuristic for improving network partitions", DAC 1982. A move takes a vertex from the separator
 * to one side, and pulls its neighbors on the other side in. Each pass moves towards one side only,
 * so gains never fall and no vertex moves twice.
 */
#include "symbolic/ordering/separator_improvement.h"

#include <string.h>

enum {
    MAX_PASSES = 6,
    PATIENCE = 3 /* Moves without gain for each separator vertex: a shift of a few layers. */
};

/* A pass that has raised the cost by this factor seldom comes back down. */
static const double hopeless_ratio = 1.25;

typedef struct pass {
    move_workspace work;
    graph graph;
    bisection cut;
    int32_t separator_count, heap_count;
    int64_t change_count;
    uint8_t to, from;
} pass;

vesta_status move_workspace_create(int32_t vertices, arena *memory, move_workspace *self)
{
    VESTA_TRY(ARENA_ARRAY(memory, self->separator, vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self->changes, 2 * (int64_t)vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self->heap_places, vertices));
    return ARENA_ARRAY(memory, self->heap, vertices);
}

static inline void put_move(const pass *self, int32_t place, queued_move move)
{
    self->work.heap[place] = move;
    self->work.heap_places[move.vertex] = place;
}

static inline void raise_move(const pass *self, int32_t place, queued_move move)
{
    while (place > 0 && self->work.heap[(place - 1) / 2].gain < move.gain) {
        put_move(self, place, self->work.heap[(place - 1) / 2]);
        place = (place - 1) / 2;
    }
    put_move(self, place, move);
}

static inline int32_t pop_move(pass *self)
{
    const queued_move *heap = self->work.heap;
    const int32_t vertex = heap[0].vertex;
    const queued_move last = heap[--self->heap_count];
    int32_t place = 0;
    while (place < self->heap_count / 2) {
        int32_t child = 2 * place + 1;
        child += heap[child + 1].gain > heap[child].gain;
        if (heap[child].gain <= last.gain || child == self->heap_count)
            break;
        put_move(self, place, heap[child]);
        place = child;
    }
    put_move(self, place, last);
    return vertex;
}

static inline void queue_move(pass *self, int32_t vertex)
{
    const graph *whole = &self->graph;
    int32_t gain = whole->weights[vertex];
    for (int64_t edge = whole->starts[vertex]; edge < whole->starts[vertex + 1]; edge++) {
        const int32_t other = whole->neighbors[edge];
        gain -= whole->weights[other] * (self->cut.sides[other] == self->from);
    }
    raise_move(self, self->heap_count++, (queued_move){gain, vertex});
}

static inline void change_side(pass *self, int32_t vertex, uint8_t side)
{
    self->cut.weights[self->cut.sides[vertex]] -= self->graph.weights[vertex];
    self->cut.weights[side] += self->graph.weights[vertex];
    self->cut.sides[vertex] = side;
    self->work.changes[self->change_count++] = vertex;
}

static inline void pull_in(pass *self, int32_t vertex)
{
    const graph *whole = &self->graph;
    const int32_t weight = whole->weights[vertex];
    int32_t gain = weight;
    change_side(self, vertex, SEPARATOR);
    const int64_t last = whole->starts[vertex + 1];
    for (int64_t edge = whole->starts[vertex]; edge < last; edge++) {
        const int32_t other = whole->neighbors[edge];
        const uint8_t side = self->cut.sides[other];
        gain -= whole->weights[other] * (side == self->from);
        if (side == SEPARATOR) {
            const int32_t place = self->work.heap_places[other];
            raise_move(self, place, (queued_move){self->work.heap[place].gain + weight, other});
        }
    }
    raise_move(self, self->heap_count++, (queued_move){gain, vertex});
}

/* Undoes all but the first `kept` changes, and lists the separator that they leave. */
static void keep_changes(pass *self, int64_t kept)
{
    uint8_t *sides = self->cut.sides;
    for (int64_t i = self->change_count - 1; i >= kept; i--) {
        const int32_t vertex = self->work.changes[i];
        sides[vertex] = sides[vertex] == SEPARATOR ? self->from : SEPARATOR;
    }
    int32_t count = 0;
    for (int32_t i = 0; i < self->separator_count; i++)
        if (sides[self->work.separator[i]] == SEPARATOR)
            self->work.separator[count++] = self->work.separator[i];
    for (int64_t i = 0; i < kept; i++)
        if (sides[self->work.changes[i]] == SEPARATOR)
            self->work.separator[count++] = self->work.changes[i];
    self->separator_count = count;
}

/* Makes the best moves, uphill too, and goes back to the best state seen. */
static bool run_pass(pass *self)
{
    const graph *whole = &self->graph;
    self->heap_count = 0;
    self->change_count = 0;
    for (int32_t i = 0; i < self->separator_count; i++)
        queue_move(self, self->work.separator[i]);
    const int64_t patience = (int64_t)PATIENCE * self->separator_count;
    bisection best = self->cut;
    double best_cost = bisection_cost(best.weights);
    int64_t kept = 0;
    for (int64_t idle = 0; idle <= patience && self->heap_count > 0; idle++) {
        const int32_t vertex = pop_move(self);
        change_side(self, vertex, self->to);
        const int64_t last = whole->starts[vertex + 1];
        for (int64_t edge = whole->starts[vertex]; edge < last; edge++)
            if (self->cut.sides[whole->neighbors[edge]] == self->from)
                pull_in(self, whole->neighbors[edge]);
        const double cost = bisection_cost(self->cut.weights);
        if (cost < best_cost) {
            best = self->cut;
            best_cost = cost;
            kept = self->change_count;
            idle = 0;
        } else if (cost > hopeless_ratio * best_cost) {
            break;
        }
    }
    keep_changes(self, kept);
    self->cut = best;
    return kept > 0;
}

void improve_separator(const move_workspace *work, const graph *whole, bisection *cut)
{
    pass self = {.work = *work, .graph = *whole, .cut = *cut};
    const uint8_t *end = cut->sides + whole->vertices;
    for (const uint8_t *at = cut->sides; (at = memchr(at, SEPARATOR, (size_t)(end - at))); at++)
        work->separator[self.separator_count++] = (int32_t)(at - cut->sides);
    self.to = cut->weights[LEFT] < cut->weights[RIGHT] ? LEFT : RIGHT;
    for (int number = 0; number < MAX_PASSES; number++) {
        self.from = self.to == LEFT ? RIGHT : LEFT;
        if (!run_pass(&self) && number > 0)
            break;
        self.to = self.from;
    }
    *cut = self.cut;
}
