/* Allocation. An arena owns arrays that end together, so clean-up is one call on every path. */
#pragma once

#include "base/error.h"
#include "vesta/context.h"

#include <stdbool.h>

BEGIN_C_LINKAGE

/* A context's account of device memory. */
typedef struct memory_ledger {
    vesta_allocator allocator;
    void *stream;
    int64_t budget; /* 0 for none */
    int64_t bytes;
    int64_t peak_bytes;
    int64_t allocations;
    /* Our allocators set this, and the message, for a failure other than a lack of memory. */
    vesta_status allocator_error;
} memory_ledger;

/* Bracket some work: the second returns the peak between them, and is given the first's result. */
memory_ledger ledger_start_peak(memory_ledger *self);
int64_t ledger_end_peak(memory_ledger *self, const memory_ledger *before);

/* `{0}` is an arena of host memory, and `{.ledger = ...}` one of device memory. */
typedef struct arena {
    memory_ledger *ledger;
    struct arena_block *blocks;
    int64_t bytes;
    bool counts_only; /* Adds up `bytes` and stores NULL: how memory is predicted. */
} arena;

/* Stores an uninitialized array in `*pointer`, which may have any pointer type. */
VESTA_NODISCARD vesta_status arena_allocate(arena *self, int64_t count, size_t item_bytes,
                                            void *pointer);

#define ARENA_ARRAY(self, pointer, count)                                                          \
    arena_allocate(self, count, sizeof *(pointer), (void *)&(pointer))

/* Leaves the arena empty and usable. Queued work may still use the device memory. */
void arena_release(arena *self);

/* Releases only what was allocated since `earlier`, a copy of the arena, was taken. */
void arena_rewind(arena *self, arena earlier);

/* Stores a zeroed host object in `*pointer`, to be released with free(). */
VESTA_NODISCARD vesta_status object_allocate(size_t bytes, void *pointer);

#define OBJECT_NEW(pointer) object_allocate(sizeof *(pointer), (void *)&(pointer))

/* Host memory aligned like device memory, to be released with free(). NULL when there is none. */
void *host_allocate(int64_t bytes);

/* The same, but quicker for a small block, which is only aligned to a cache line. */
void *host_block_allocate(int64_t bytes);
void host_block_release(void *block, int64_t bytes);

END_C_LINKAGE
