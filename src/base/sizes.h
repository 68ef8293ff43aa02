/* Integer helpers, and size arithmetic that cannot overflow unnoticed. */
#pragma once

#include "base/formula.h"

#include <inttypes.h>
#include <stddef.h>

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof *(array)))

/* The entry of a table of names, or NULL outside it. */
#define NAME_IN(names, value) ((value) >= 0 && (value) < COUNT_OF(names) ? (names)[value] : NULL)

/* The most blocks, cells, rows or columns. One below INT32_MAX, so that `count + 1` fits too. */
#define MAX_INDEX (INT32_MAX - 1)

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t count, int64_t unit)
{
    return count / unit + (count % unit != 0);
}

static inline int64_t round_up(int64_t count, int64_t unit)
{
    return divide_up(count, unit) * unit;
}

/* These take sizes that are not negative, and saturate at INT64_MAX, which no allocation grants. */
static inline int64_t size_product(int64_t a, int64_t b)
{
    return a != 0 && b > INT64_MAX / a ? INT64_MAX : a * b;
}

static inline int64_t size_sum(int64_t a, int64_t b)
{
    return b > INT64_MAX - a ? INT64_MAX : a + b;
}

/* The length of an array of `lines` lines, each `length` long and `leading` after the last. */
static inline int64_t strided_length(int64_t length, int64_t lines, int64_t leading)
{
    return length == 0 || lines == 0 ? 0 : size_sum(size_product(lines - 1, leading), length);
}

/* The last i below `count` with starts[i] <= value, in an ascending array. */
SHARED_FORMULA int32_t interval_of(const int32_t *starts, int32_t count, int64_t value)
{
    int32_t low = 0;
    for (; count > 1; count -= count / 2)
        low += starts[low + count / 2] <= value ? count / 2 : 0;
    return low;
}

SHARED_FORMULA int32_t block_size(const int32_t *starts, int64_t block)
{
    return starts[block + 1] - starts[block];
}

static inline int64_t bytes_of_doubles(int64_t count)
{
    return size_product(count, (int64_t)sizeof(double));
}
