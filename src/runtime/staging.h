/*
 * A ring of pinned chunks between pageable memory and the device. The driver's own staging copies
 * with one thread, which is several times slower than the bus.
 */
#pragma once

#include "backend/backend.h"

enum {
    STAGING_SLOTS = 3,            /* One filling, one travelling, and one of slack. */
    STAGE_FROM_BYTES = 2 << 20,   /* Below this, the driver's own staging is as quick as ours. */
    DEFAULT_CHUNK_BYTES = 8 << 20 /* Long enough to hide a launch; short enough to pin quickly. */
};

/* Starts zeroed but for `chunk_bytes`, and pins its memory on first use. */
typedef struct staging {
    int64_t chunk_bytes;
    char *pinned;
    void *sent[STAGING_SLOTS]; /* Events: the slot may be filled again. */
    int next;
    bool refused; /* Pinning failed, so chunks go straight from pageable memory. */
} staging;

/* Queues the upload of at most one chunk of pageable memory, which is free again on return. */
VESTA_NODISCARD vesta_status staging_upload(vesta_context *context, staging *self,
                                            stream_role stream, void *to, const void *from,
                                            int64_t bytes);

/* Copies any number of bytes to pageable memory, and waits. */
VESTA_NODISCARD vesta_status staging_download(vesta_context *context, staging *self, void *to,
                                              const void *from, int64_t bytes);

/* Waits for the uploads in flight. */
void staging_release(vesta_context *context, staging *self);
