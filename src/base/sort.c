#include "base/sort.h"

#include <stdlib.h>

enum {
    INSERTION_UP_TO = 32 /* Most lists are a few children or cells: too short for qsort(). */
};

static int compare_keys(const void *a, const void *b)
{
    const int64_t left = *(const int64_t *)a;
    const int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

void sort_keys(int64_t *keys, int32_t count)
{
    int32_t sorted = 1;
    while (sorted < count && keys[sorted - 1] <= keys[sorted])
        sorted++;
    if (sorted < count && count > INSERTION_UP_TO) {
        qsort(keys, (size_t)count, sizeof *keys, compare_keys);
        return;
    }
    for (; sorted < count; sorted++) {
        const int64_t key = keys[sorted];
        int32_t place = sorted;
        for (; place > 0 && keys[place - 1] > key; place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
}

static int compare_indices(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

void sort_indices(int32_t *indices, int32_t count)
{
    if (count > INSERTION_UP_TO) {
        qsort(indices, (size_t)count, sizeof *indices, compare_indices);
        return;
    }
    int64_t keys[INSERTION_UP_TO];
    for (int32_t i = 0; i < count; i++)
        keys[i] = indices[i];
    sort_keys(keys, count);
    for (int32_t i = 0; i < count; i++)
        indices[i] = (int32_t)keys[i];
}

void sort_by_counting(int32_t count, const int32_t *keys, int32_t limit, int32_t *starts,
                      int32_t *order)
{
    for (int32_t key = 0; key <= limit; key++)
        starts[key] = 0;
    for (int32_t i = 0; i < count; i++)
        starts[keys[i]]++;
    for (int32_t key = 0; key < limit; key++)
        starts[key + 1] += starts[key];
    for (int32_t i = count - 1; i >= 0; i--)
        order[--starts[keys[i]]] = i;
}
