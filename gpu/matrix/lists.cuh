/* Building index lists on the device: count, scan and fill; sort; find runs of equal keys. */
#pragma once

#include "blocks.h"
#include "gpu/common/launch.cuh"

/* Long sums are cut into segments for about this many threads: several times what a card holds. */
constexpr int64_t BUSY_THREADS = 1 << 20;
constexpr int64_t SHORTEST_SEGMENT = 16; /* Shorter ones cost more to join than they save. */

/* Device memory that ends with the scope. */
struct scratch_arena : arena {
    explicit scratch_arena(backend *device) : arena(device_arena(device))
    {
    }
    scratch_arena(const scratch_arena &) = delete;
    scratch_arena &operator=(const scratch_arena &) = delete;
    ~scratch_arena()
    {
        arena_release(this);
    }
};

/* Where each of some items starts in a list of `total` entries. */
struct item_starts {
    int64_t *starts; /* [items + 1] */
    int64_t total;
};

/* Replaces `count` numbers, and one more that is ignored, by the sums before each. Waits. */
vesta_status scan_counts(backend *device, int64_t count, item_starts *result);

/* Lays out `count` items, of which item i takes length(i) entries. */
template <typename Length>
vesta_status lay_out(backend *device, arena *memory, int64_t count, item_starts *result,
                     Length length)
{
    VESTA_TRY(ARENA_ARRAY(memory, result->starts, count + 1));
    int64_t *starts = result->starts;
    VESTA_TRY(for_each(device, count + 1,
                       [=] __device__(int64_t i) { starts[i] = i < count ? length(i) : 0; }));
    return scan_counts(device, count, result);
}

/* The same, without a wait if `common` is not 0, but the length of every item. */
template <typename Length>
vesta_status lay_out_alike(backend *device, arena *memory, int64_t count, int64_t common,
                           item_starts *result, Length length)
{
    if (common == 0)
        return lay_out(device, memory, count, result, length);
    VESTA_TRY(ARENA_ARRAY(memory, result->starts, count + 1));
    int64_t *starts = result->starts;
    result->total = count * common;
    return for_each(device, count + 1, [=] __device__(int64_t i) { starts[i] = i * common; });
}

/* How many keys of a sorted list are below `key`. */
template <typename KeyAt>
__device__ inline int64_t count_below(int64_t count, uint64_t key, KeyAt key_at)
{
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = low + (count - low) / 2;
        if (static_cast<uint64_t>(key_at(middle)) < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The item that an entry of a list belongs to: interval_of() for lists that may pass 32 bits. */
template <typename Index>
__device__ inline int64_t item_of(const Index *starts, int64_t items, int64_t entry)
{
    return count_below(items, entry + 1, [&](int64_t i) { return starts[i]; }) - 1;
}

/* For each entry of a list, the item that it belongs to. */
template <typename Index>
vesta_status list_owners(backend *device, arena *memory, int64_t items, const Index *starts,
                         int64_t entries, int32_t **owners)
{
    VESTA_TRY(ARENA_ARRAY(memory, *owners, entries));
    int32_t *result = *owners;
    return for_each(device, entries, [=] __device__(int64_t entry) {
        result[entry] = static_cast<int32_t>(item_of(starts, items, entry));
    });
}

__device__ inline index_pair pair_of(int32_t x, int32_t y)
{
    return {x, y};
}

/* Pairs of indices, sorted by other pairs. The key of (row, column) is row * columns + column. */
struct keyed_pairs {
    int64_t count;
    uint64_t *keys;
    index_pair *pairs;
};

vesta_status keyed_pairs_create(arena *memory, int64_t count, keyed_pairs *list);

/* Stable, which is what fixes the order of every sum. Keys are below `key_limit`. */
vesta_status sort_by_key(backend *device, uint64_t key_limit, keyed_pairs list);

/* Where each key up to and including `last_key` starts in a sorted list. */
vesta_status find_key_starts(backend *device, keyed_pairs list, int32_t last_key, int32_t *starts);

/* The runs of equal keys in a sorted list. */
struct key_runs {
    int64_t count;
    int64_t *starts; /* [count + 1] */
};

vesta_status find_runs(backend *device, arena *memory, keyed_pairs list, key_runs *runs);
