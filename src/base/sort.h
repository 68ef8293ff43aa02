/* Sorting indices, by themselves or by a rank. */
#pragma once

#include "base/linkage.h"

#include <stdint.h>

BEGIN_C_LINKAGE

/* Keys compare by rank, then by index, which must not be negative. */
static inline int64_t key_of(int32_t rank, int32_t index)
{
    return (int64_t)rank * ((int64_t)1 << 32) + index;
}

static inline int32_t key_index(int64_t key)
{
    return (int32_t)(key & INT32_MAX);
}

static inline int32_t key_rank(int64_t key)
{
    return (int32_t)(key >> 32);
}

void sort_keys(int64_t *keys, int32_t count);

/* None may be negative. */
void sort_indices(int32_t *indices, int32_t count);

/* The stable order of keys below `limit`, and in [limit + 1] `starts` where each key begins there.
 */
void sort_by_counting(int32_t count, const int32_t *keys, int32_t limit, int32_t *starts,
                      int32_t *order);

END_C_LINKAGE
