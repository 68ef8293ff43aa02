/* Sorting indices by a rank, and scrambling integers in place of random numbers. */
#ifndef VESTA_SYMBOLIC_KEYS_H
#define VESTA_SYMBOLIC_KEYS_H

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

void sort_keys(int64_t *keys, int32_t count);

/* The finalizer of SplitMix64: every bit of the result depends on every bit of the value. */
static inline uint64_t scramble(uint64_t value)
{
    value += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

/* A number from 0 up to, but without, `bound`. */
static inline int32_t scramble_below(uint64_t value, int32_t bound)
{
    return (int32_t)(((scramble(value) >> 32) * (uint64_t)bound) >> 32);
}

#endif
