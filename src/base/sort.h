/* Sorting indices, by themselves or by a rank. */
#pragma once

#include <stdint.h>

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
