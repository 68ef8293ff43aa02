/* Scrambled integers in place of random numbers: they need no state, and repeat. */
#pragma once

#include "base/formula.h"

#include <stdint.h>

/* The finalizer of SplitMix64: every bit of the result depends on every bit of the value. */
SHARED_FORMULA uint64_t scramble(uint64_t value)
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

/* A number from -1 to 1, for the entries of a probe. */
SHARED_FORMULA double scramble_signed(uint64_t value)
{
    return (double)(int64_t)scramble(value) / (double)INT64_MAX;
}
