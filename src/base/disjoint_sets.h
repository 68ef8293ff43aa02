/* Union-find over `parents`, in which every item starts as its own parent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The lowest item of the set that holds `item`. */
static inline int32_t set_first(int32_t *parents, int32_t item)
{
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

/* Returns false if the two were in one set already. */
static inline bool sets_join(int32_t *parents, int32_t a, int32_t b)
{
    a = set_first(parents, a);
    b = set_first(parents, b);
    parents[a > b ? a : b] = a < b ? a : b;
    return a != b;
}
