#include "base/sizes.h"
#include "runtime/chunk_ring.h"

#include <stdlib.h>

struct vesta_streamed_buffer {
    vesta_context *context;
    staging staging;
    chunk_ring ring;
};

static vesta_status streamed_buffer_init(vesta_streamed_buffer *self)
{
    RETURN_IN_CONTEXT(self->context,
                      chunk_ring_init(self->context, &self->ring, self->staging.chunk_bytes));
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
    const context_scope scope = context_enter(buffer->context, __func__);
    staging_release(buffer->context, &buffer->staging);
    chunk_ring_release(buffer->context, &buffer->ring);
    context_leave(buffer->context, scope);
    free(buffer);
}

/* The caller's consumer cannot set a message itself. */
static vesta_status consume_and_explain(void *theirs, const void *chunk, int64_t offset,
                                        int64_t bytes, void *stream)
{
    const upload_request *request = theirs;
    const vesta_status status = request->consume(request->user, chunk, offset, bytes, stream);
    if (status == VESTA_OK)
        return VESTA_OK;
    return VESTA_FAIL(status, "the consumer returned \"%s\" for the chunk at offset %" PRId64,
                      vesta_status_name(status), offset);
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
    upload_request theirs = {bytes, from, consume, user};
    const upload_request request = {bytes, from, consume_and_explain, &theirs};
    RETURN_IN_CONTEXT(buffer->context, chunk_ring_upload(buffer->context, &buffer->ring,
                                                         &buffer->staging, &request));
}
