/*
 * Two device chunks take turns:
 *
 *   host           fill 0 | fill 1   | fill 2    | fill 3
 *   upload stream         | upload 0 | upload 1  | upload 2 (after consume 0)
 *   main stream                      | consume 0 | consume 1
 */
#include "runtime/chunk_ring.h"

#include "base/sizes.h"

vesta_status chunk_ring_init(vesta_context *context, chunk_ring *self, int64_t chunk_bytes)
{
    backend *device = context->device;
    *self = (chunk_ring){.chunk_bytes = chunk_bytes, .memory = device_arena(device)};
    if (context_shares_host_memory(context))
        return VESTA_OK;
    for (int slot = 0; slot < RING_SLOTS; slot++) {
        VESTA_TRY(ARENA_ARRAY(&self->memory, self->chunks[slot], chunk_bytes));
        VESTA_TRY(device->streams->create_event(device, &self->free_again[slot]));
    }
    return device->streams->create_event(device, &self->arrived);
}

void chunk_ring_release(vesta_context *context, chunk_ring *self)
{
    backend *device = context->device;
    arena_release(&self->memory);
    for (int slot = 0; slot < RING_SLOTS; slot++)
        if (self->free_again[slot])
            device->streams->destroy_event(device, self->free_again[slot]);
    if (self->arrived)
        device->streams->destroy_event(device, self->arrived);
}

static vesta_status stream_chunks(vesta_context *context, chunk_ring *self, staging *pinned,
                                  const upload_request *request)
{
    backend *device = context->device;
    const stream_operations *streams = device->streams;
    const bool staged = pinned && !streams->is_pinned(device, request->from);

    /* The fork: earlier work may still be writing a pinned source, or reading the chunks. */
    for (int slot = 0; slot < RING_SLOTS; slot++)
        VESTA_TRY(streams->record(device, STREAM_MAIN, self->free_again[slot]));

    for (int64_t offset = 0; offset < request->bytes; offset += self->chunk_bytes) {
        const int64_t slot = offset / self->chunk_bytes % RING_SLOTS;
        const int64_t bytes = smaller(self->chunk_bytes, request->bytes - offset);
        const char *from = request->from + offset;
        char *chunk = self->chunks[slot];
        VESTA_TRY(streams->stream_wait(device, STREAM_UPLOAD, self->free_again[slot]));
        VESTA_TRY(staged ? staging_upload(context, pinned, STREAM_UPLOAD, chunk, from, bytes)
                         : streams->upload(device, STREAM_UPLOAD, chunk, from, bytes));
        VESTA_TRY(streams->record(device, STREAM_UPLOAD, self->arrived));
        VESTA_TRY(streams->stream_wait(device, STREAM_MAIN, self->arrived));
        VESTA_TRY(request->consume(request->user, chunk, offset, bytes, device->memory.stream));
        VESTA_TRY(streams->record(device, STREAM_MAIN, self->free_again[slot]));
    }
    return VESTA_OK;
}

vesta_status chunk_ring_upload(vesta_context *context, chunk_ring *self, staging *pinned,
                               const upload_request *request)
{
    backend *device = context->device;
    if (context_shares_host_memory(context)) {
        for (int64_t offset = 0; offset < request->bytes; offset += self->chunk_bytes)
            VESTA_TRY(request->consume(request->user, request->from + offset, offset,
                                       smaller(self->chunk_bytes, request->bytes - offset), NULL));
        return VESTA_OK;
    }
    const vesta_status status = stream_chunks(context, self, pinned, request);
    /* A failure may have come between an upload and the event that joins it to the main stream. */
    return status == VESTA_OK ? status
                              : first_failure(status, device->runtime->synchronize(device));
}
