/*
 * Two device chunks take turns:
 *
 *   host           fill 0 | fill 1   | fill 2    | fill 3
 *   upload stream         | upload 0 | upload 1  | upload 2 (after consume 0)
 *   main stream                      | consume 0 | consume 1
 */
#include "base/sizes.h"
#include "runtime/context.h"
#include "vesta/buffer.h"

#include <stdlib.h>

enum {
    DEVICE_SLOTS = 2
};

struct vesta_streamed_buffer {
    vesta_context *context;
    staging staging;
    arena memory;
    char *chunks[DEVICE_SLOTS];
    void *free_again[DEVICE_SLOTS]; /* Events on the main stream. */
    void *arrived;                  /* An event on the upload stream. */
};

typedef struct upload_request {
    int64_t bytes;
    const char *from;
    vesta_chunk_consumer consume;
    void *user;
} upload_request;

static vesta_status create_slots(vesta_streamed_buffer *self)
{
    backend *device = self->context->device;
    for (int slot = 0; slot < DEVICE_SLOTS; slot++) {
        VESTA_TRY(ARENA_ARRAY(&self->memory, self->chunks[slot], self->staging.chunk_bytes));
        VESTA_TRY(device->streams->create_event(device, &self->free_again[slot]));
    }
    return device->streams->create_event(device, &self->arrived);
}

static vesta_status streamed_buffer_init(vesta_streamed_buffer *self)
{
    if (context_shares_host_memory(self->context))
        return VESTA_OK;
    RETURN_IN_CONTEXT(self->context, create_slots(self));
}

vesta_status vesta_streamed_buffer_create(vesta_context *context, int64_t chunk_bytes,
                                          vesta_streamed_buffer **buffer)
{
    VESTA_REQUIRE_POINTER(buffer);
    *buffer = NULL;
    VESTA_REQUIRE_POINTER(context);
    VESTA_REQUIRE(chunk_bytes >= 0, "the size of a chunk, %" PRId64 ", is negative", chunk_bytes);
    vesta_streamed_buffer *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    self->context = context;
    self->memory = device_arena(context->device);
    self->staging.chunk_bytes = chunk_bytes > 0 ? chunk_bytes : DEFAULT_CHUNK_BYTES;
    const vesta_status status = streamed_buffer_init(self);
    if (status == VESTA_OK)
        *buffer = self;
    else
        vesta_streamed_buffer_destroy(self);
    return status;
}

void vesta_streamed_buffer_destroy(vesta_streamed_buffer *buffer)
{
    if (!buffer)
        return;
    backend *device = buffer->context->device;
    const context_scope scope = context_enter(buffer->context, __func__);
    staging_release(buffer->context, &buffer->staging);
    arena_release(&buffer->memory);
    for (int slot = 0; slot < DEVICE_SLOTS; slot++)
        if (buffer->free_again[slot])
            device->streams->destroy_event(device, buffer->free_again[slot]);
    if (buffer->arrived)
        device->streams->destroy_event(device, buffer->arrived);
    context_leave(buffer->context, scope);
    free(buffer);
}

static vesta_status consume_chunk(const vesta_streamed_buffer *self, const upload_request *request,
                                  const char *chunk, int64_t offset, int64_t bytes)
{
    const vesta_status status =
        request->consume(request->user, chunk, offset, bytes, vesta_context_stream(self->context));
    if (status == VESTA_OK)
        return VESTA_OK;
    return VESTA_FAIL(status, "the consumer returned \"%s\" for the chunk at offset %" PRId64,
                      vesta_status_name(status), offset);
}

static vesta_status stream_chunks(vesta_streamed_buffer *self, const upload_request *request)
{
    backend *device = self->context->device;
    const stream_operations *streams = device->streams;
    const bool pinned = streams->is_pinned(device, request->from);
    const int64_t chunk_bytes = self->staging.chunk_bytes;

    /* The fork: earlier work may still be writing a pinned source, or reading the chunks. */
    for (int slot = 0; slot < DEVICE_SLOTS; slot++)
        VESTA_TRY(streams->record(device, STREAM_MAIN, self->free_again[slot]));

    for (int64_t offset = 0; offset < request->bytes; offset += chunk_bytes) {
        const int64_t slot = offset / chunk_bytes % DEVICE_SLOTS;
        const int64_t bytes = smaller(chunk_bytes, request->bytes - offset);
        const char *from = request->from + offset;
        char *chunk = self->chunks[slot];
        VESTA_TRY(streams->stream_wait(device, STREAM_UPLOAD, self->free_again[slot]));
        VESTA_TRY(pinned ? streams->upload(device, STREAM_UPLOAD, chunk, from, bytes)
                         : staging_upload(self->context, &self->staging, STREAM_UPLOAD, chunk, from,
                                          bytes));
        VESTA_TRY(streams->record(device, STREAM_UPLOAD, self->arrived));
        VESTA_TRY(streams->stream_wait(device, STREAM_MAIN, self->arrived));
        VESTA_TRY(consume_chunk(self, request, chunk, offset, bytes));
        VESTA_TRY(streams->record(device, STREAM_MAIN, self->free_again[slot]));
    }
    return VESTA_OK;
}

static vesta_status upload(vesta_streamed_buffer *self, const upload_request *request)
{
    backend *device = self->context->device;
    if (context_shares_host_memory(self->context)) {
        const int64_t chunk_bytes = self->staging.chunk_bytes;
        for (int64_t offset = 0; offset < request->bytes; offset += chunk_bytes)
            VESTA_TRY(consume_chunk(self, request, request->from + offset, offset,
                                    smaller(chunk_bytes, request->bytes - offset)));
        return VESTA_OK;
    }
    const vesta_status status = stream_chunks(self, request);
    /* A failure may have come between an upload and the event that joins it to the main stream. */
    return status == VESTA_OK ? status
                              : first_failure(status, device->runtime->synchronize(device));
}

vesta_status vesta_streamed_buffer_upload(vesta_streamed_buffer *buffer, int64_t bytes,
                                          const void *from, vesta_chunk_consumer consume,
                                          void *user)
{
    VESTA_REQUIRE_POINTER(buffer);
    VESTA_REQUIRE_POINTER(consume);
    VESTA_REQUIRE(bytes >= 0, "the size of an upload, %" PRId64 ", is negative", bytes);
    if (bytes == 0)
        return VESTA_OK;
    VESTA_REQUIRE_POINTER(from);
    const upload_request request = {bytes, from, consume, user};
    RETURN_IN_CONTEXT(buffer->context, upload(buffer, &request));
}
