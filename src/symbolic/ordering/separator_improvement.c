/*
 * Improves a vertex separator by local moves, after Fiduccia and Mattheyses, "A linear-time
 * heuristic for improving network partitions", DAC 1982. A move takes a vertex from the separator
 * to one side, and pulls its neighbors on the other side in. Each pass moves towards one side only,
 * so gains never fall and no vertex moves twice. Moves wait in buckets by their gain, and the
 * latest in a bucket goes first, which keeps a pass working in one place.
 */
#include "symbolic/ordering/separator_improvement.h"

enum {
    MAX_PASSES = 6,
    PATIENCE = 3,       /* Moves without gain for each separator vertex: a shift of a few layers. */
    ROOT_PATIENCE = 20, /* And for the root of their number: a large one gains by local changes. */
    BUCKETS = 64,       /* One word tells which are in use. */
    MEAN_LOSS_BUCKETS = 32, /* At most this many span the weight that a typical move pulls in. */
    EVEN_BUCKET = 48        /* That of no gain. Most moves lose, so most buckets lie below. */
};

/* A pass that has raised the cost by this factor seldom comes back down. */
static const double hopeless_ratio = 1.5;

typedef struct pass {
    move_workspace work;
    graph graph;
    bisection cut;
    int32_t separator_count;
    int64_t change_count;
    uint64_t used_buckets; /* A bucket that has run empty may still have its bit. */
    int gain_shift;        /* The low bits of a gain that do not count for its bucket. */
    uint8_t to, from;
} pass;

vesta_status move_workspace_create(int32_t vertices, arena *memory, move_workspace *self)
{
    VESTA_TRY(ARENA_ARRAY(memory, self->separator, vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self->changes, 2 * (int64_t)vertices + 1));
    VESTA_TRY(ARENA_ARRAY(memory, self->found, vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self->moves, (int64_t)vertices + BUCKETS));
    self->moves += BUCKETS;
    return VESTA_OK;
}

static inline void queue_move(pass *self, int32_t vertex, int32_t gain)
{
    queued_move *moves = self->work.moves;
    const int32_t bucket =
        (int32_t)smaller(larger((int64_t)(gain >> self->gain_shift) + EVEN_BUCKET, 0), BUCKETS - 1);
    const int32_t head = bucket - BUCKETS;
    const int32_t next = moves[head].next;
    moves[vertex] = (queued_move){gain, head, next};
    moves[next].previous = moves[head].next = vertex;
    self->used_buckets |= (uint64_t)1 << bucket;
}

/* Returns the move's gain. */
static inline int32_t unqueue_move(const pass *self, int32_t vertex)
{
    queued_move *moves = self->work.moves;
    const queued_move move = moves[vertex];
    moves[move.previous].next = move.next;
    moves[move.next].previous = move.previous;
    return move.gain;
}

/* The latest vertex in the best bucket, or a negative number if there is none. */
static inline int32_t best_move(pass *self)
{
    while (self->used_buckets != 0) {
        const int bucket = BUCKETS - 1 - __builtin_clzll(self->used_buckets);
        const int32_t vertex = self->work.moves[bucket - BUCKETS].next;
        if (vertex >= 0)
            return vertex;
        self->used_buckets ^= (uint64_t)1 << bucket;
    }
    return -1;
}

static inline void queue_separator(pass *self)
{
    const graph *whole = &self->graph;
    self->used_buckets = 0;
    for (int32_t head = -BUCKETS; head < 0; head++)
        self->work.moves[head] = (queued_move){0, head, head};
    int64_t pulled = 0;
    for (int32_t i = 0; i < self->separator_count; i++) {
        const int32_t vertex = self->work.separator[i];
        int32_t loss = 0;
        for (int64_t edge = whole->starts[vertex]; edge < whole->starts[vertex + 1]; edge++) {
            const int32_t other = whole->neighbors[edge];
            loss += whole->weights[other] * (self->cut.sides[other] == self->from);
        }
        self->work.found[i] = whole->weights[vertex] - loss;
        pulled += loss;
    }
    self->gain_shift = 0;
    while ((pulled >> self->gain_shift) > (int64_t)MEAN_LOSS_BUCKETS * self->separator_count)
        self->gain_shift++;
    for (int32_t i = 0; i < self->separator_count; i++)
        queue_move(self, self->work.separator[i], self->work.found[i]);
}

static inline void pull_in(pass *self, int32_t vertex)
{
    const graph *whole = &self->graph;
    const int32_t weight = whole->weights[vertex];
    int32_t *found = self->work.found;
    int32_t count = 0;
    int32_t gain = weight;
    const int64_t last = whole->starts[vertex + 1];
    for (int64_t edge = whole->starts[vertex]; edge < last; edge++) {
        const int32_t other = whole->neighbors[edge];
        const uint8_t side = self->cut.sides[other];
        gain -= whole->weights[other] & -(side == self->from);
        found[count] = other;
        count += side == SEPARATOR;
    }
    for (int32_t i = 0; i < count; i++)
        queue_move(self, found[i], unqueue_move(self, found[i]) + weight);
    queue_move(self, vertex, gain);
    self->cut.sides[vertex] = SEPARATOR;
}

/* Returns the weight that it pulls into the separator. */
static inline int64_t make_move(pass *self, int32_t vertex)
{
    const graph *whole = &self->graph;
    int32_t *changes = self->work.changes;
    const int32_t pulled = whole->weights[vertex] - unqueue_move(self, vertex);
    self->cut.sides[vertex] = self->to;
    changes[self->change_count++] = vertex;
    if (pulled == 0)
        return 0;
    const int64_t first = self->change_count;
    const int64_t last = whole->starts[vertex + 1];
    for (int64_t edge = whole->starts[vertex]; edge < last; edge++) {
        changes[self->change_count] = whole->neighbors[edge];
        self->change_count += self->cut.sides[whole->neighbors[edge]] == self->from;
    }
    for (int64_t i = first; i < self->change_count; i++)
        pull_in(self, changes[i]);
    return pulled;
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
    self->change_count = 0;
    queue_separator(self);
    const int64_t count = self->separator_count;
    const int64_t patience =
        smaller(PATIENCE * count, (int64_t)(ROOT_PATIENCE * sqrt((double)count)));
    bisection best = self->cut;
    double best_cost = bisection_cost(best.weights);
    int64_t kept = 0;
    int64_t to_weight = best.weights[self->to];
    int64_t from_weight = best.weights[self->from];
    int64_t separator_weight = best.weights[SEPARATOR];
    for (int64_t idle = 0; idle <= patience; idle++) {
        const int32_t vertex = best_move(self);
        if (vertex < 0)
            break;
        const int64_t pulled = make_move(self, vertex);
        to_weight += self->graph.weights[vertex];
        from_weight -= pulled;
        separator_weight += pulled - self->graph.weights[vertex];
        const double cost = bisection_cost((int64_t[]){to_weight, from_weight, separator_weight});
        if (cost < best_cost) {
            best.weights[self->to] = to_weight;
            best.weights[self->from] = from_weight;
            best.weights[SEPARATOR] = separator_weight;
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
