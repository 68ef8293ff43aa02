/*
 * Greedy elimination by approximate minimum fill: Rothberg and Eisenstat, "Node selection
 * strategies for bottom-up sparse matrix ordering", SIAM J. Matrix Anal. Appl. 19, 1998. A leaf is
 * so small that each vertex's neighbors are kept as a set of bits, and an elimination is a few
 * unions.
 *
 * The sets include the leaf's halo, its neighbors in the separators around it, or vertices beside a
 * separator would look cheap: Pellegrini, Roman and Amestoy, "Hybridizing nested dissection and
 * halo approximate minimum degree for efficient sparse matrix ordering", 2000.
 */
#include "symbolic/ordering/leaf.h"

#include "base/sizes.h"

#include <string.h>

enum {
    WORD_BITS = 64
};

/* The vertices of a leaf and its halo, numbered as they are met, in an open-addressed table. */
typedef struct numbering {
    int32_t *vertices, *numbers; /* [mask + 1] */
    int64_t mask;
    int32_t count;
} numbering;

typedef struct leaf {
    int32_t count, words;
    uint64_t *sets; /* [count][words] each member with its neighbors; members are in word 0 */
    int32_t sizes[MAX_LEAF_VERTICES]; /* of the sets */
    int64_t scores[MAX_LEAF_VERTICES];
} leaf;

static int32_t number_of(numbering *self, int32_t vertex)
{
    int64_t slot = (int64_t)(((uint64_t)vertex * 0x9e3779b97f4a7c15U) >> 31) & self->mask;
    while (self->vertices[slot] >= 0 && self->vertices[slot] != vertex)
        slot = (slot + 1) & self->mask;
    if (self->vertices[slot] < 0) {
        self->vertices[slot] = vertex;
        self->numbers[slot] = self->count++;
    }
    return self->numbers[slot];
}

static inline uint64_t bit_of(int32_t number)
{
    return (uint64_t)1 << ((uint32_t)number % WORD_BITS);
}

/* Twice the pairs of neighbors that an elimination would join, less those of a known clique. */
static inline int64_t fill_score(int64_t size, int64_t clique_size)
{
    return (size - 1) * (size - 2) - (clique_size - 1) * (clique_size - 2);
}

static vesta_status gather_sets(const graph *whole, const int32_t *members, arena *scratch,
                                leaf *self)
{
    int64_t ends = 0;
    for (int32_t i = 0; i < self->count; i++)
        ends += graph_degree(whole, members[i]);
    const int64_t most = smaller(self->count + ends, whole->vertices);
    numbering table = {.mask = 1};
    while (table.mask < most + most / 2)
        table.mask = 2 * table.mask + 1;
    int32_t *numbers = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, table.vertices, 2 * (table.mask + 1) + ends));
    table.numbers = table.vertices + table.mask + 1;
    numbers = table.numbers + table.mask + 1;
    memset(table.vertices, -1, (size_t)(table.mask + 1) * sizeof *table.vertices);
    for (int32_t i = 0; i < self->count; i++)
        number_of(&table, members[i]);
    int32_t *next = numbers;
    for (int32_t i = 0; i < self->count; i++)
        for (int64_t edge = whole->starts[members[i]]; edge < whole->starts[members[i] + 1]; edge++)
            *next++ = number_of(&table, whole->neighbors[edge]);

    self->words = table.count / WORD_BITS + 1;
    VESTA_TRY(ARENA_ARRAY(scratch, self->sets, (int64_t)self->count * self->words));
    memset(self->sets, 0, (size_t)self->count * (size_t)self->words * sizeof *self->sets);
    for (int32_t i = 0; i < self->count; i++) {
        uint64_t *set = self->sets + (int64_t)i * self->words;
        set[0] = bit_of(i);
        self->sizes[i] = graph_degree(whole, members[i]) + 1;
        self->scores[i] = fill_score(self->sizes[i], 1);
        for (const int32_t *end = numbers + self->sizes[i] - 1; numbers < end; numbers++)
            set[(uint32_t)*numbers / WORD_BITS] |= bit_of(*numbers);
    }
    return VESTA_OK;
}

/* The pivot's neighbors become a clique. `left` are the members that are not yet eliminated. */
static void eliminate(leaf *self, int32_t pivot, uint64_t left)
{
    const uint64_t *clique = self->sets + (int64_t)pivot * self->words;
    for (uint64_t others = clique[0] & left; others != 0; others &= others - 1) {
        const int32_t other = __builtin_ctzll(others);
        uint64_t *set = self->sets + (int64_t)other * self->words;
        int32_t size = self->sizes[other] - 1;
        for (int32_t word = 0; word < self->words; word++) {
            size += __builtin_popcountll(clique[word] & ~set[word]);
            set[word] |= clique[word];
        }
        set[0] ^= bit_of(pivot);
        self->sizes[other] = size;
        self->scores[other] = fill_score(size, self->sizes[pivot] - 1);
    }
}

vesta_status order_leaf(const graph *whole, int32_t *members, int32_t count, arena *scratch)
{
    if (count < 3)
        return VESTA_OK;
    leaf self = {.count = count};
    int32_t order[MAX_LEAF_VERTICES];
    VESTA_TRY(gather_sets(whole, members, scratch, &self));
    uint64_t left = UINT64_MAX >> (WORD_BITS - count);
    for (int32_t step = 0; step < count; step++) {
        int32_t pivot = 0;
        int64_t best = INT64_MAX;
        for (uint64_t others = left; others != 0; others &= others - 1) {
            const int32_t other = __builtin_ctzll(others);
            pivot = self.scores[other] < best ? other : pivot;
            best = smaller(best, self.scores[other]);
        }
        order[step] = members[pivot];
        left ^= bit_of(pivot);
        eliminate(&self, pivot, left);
    }
    memcpy(members, order, (size_t)count * sizeof *order);
    return VESTA_OK;
}
