/* Uploading a host array in chunks, with work on each chunk while the next one travels. */
#pragma once

#include "runtime/context.h"
#include "vesta/buffer.h"

enum {
    RING_SLOTS = 2
};

typedef struct chunk_ring {
    int64_t chunk_bytes;
    arena memory;
    char *chunks[RING_SLOTS];
    void *free_again[RING_SLOTS]; /* Events on the main stream. */
    void *arrived;                /* An event on the upload stream. */
} chunk_ring;

typedef struct upload_request {
    int64_t bytes;
    const char *from;
    vesta_chunk_consumer consume;
    void *user;
} upload_request;

/* May stop part-way: chunk_ring_release() accepts a partly built ring, and a zeroed one. */
VESTA_NODISCARD vesta_status chunk_ring_init(vesta_context *context, chunk_ring *self,
                                             int64_t chunk_bytes);
void chunk_ring_release(vesta_context *context, chunk_ring *self);

/* Pageable memory goes by way of `pinned`, whose chunks are no smaller, unless that is NULL. */
VESTA_NODISCARD vesta_status chunk_ring_upload(vesta_context *context, chunk_ring *self,
                                               staging *pinned, const upload_request *request);
