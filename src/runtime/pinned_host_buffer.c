#include "base/sizes.h"
#include "runtime/context.h"
#include "vesta/buffer.h"

#include <stdlib.h>

struct vesta_pinned_host_buffer {
    vesta_context *context;
    void *data;
    int64_t size;
};

static vesta_status create(vesta_context *context, int64_t bytes, vesta_pinned_host_buffer **buffer)
{
    vesta_pinned_host_buffer *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *self = (vesta_pinned_host_buffer){context, context_allocate_pinned(context, bytes), bytes};
    if (!self->data) {
        free(self);
        /* A lost device must not be mistaken for a lack of memory. */
        VESTA_TRY(context->device->runtime->synchronize(context->device));
        return VESTA_FAIL(VESTA_OUT_OF_PINNED_MEMORY,
                          "cannot allocate %" PRId64 " bytes of pinned host memory", bytes);
    }
    *buffer = self;
    return VESTA_OK;
}

vesta_status vesta_pinned_host_buffer_create(vesta_context *context, int64_t bytes,
                                             vesta_pinned_host_buffer **buffer)
{
    VESTA_REQUIRE_POINTER(buffer);
    *buffer = NULL;
    VESTA_REQUIRE_POINTER(context);
    VESTA_REQUIRE(bytes >= 0, "the size of a buffer, %" PRId64 ", is negative", bytes);
    RETURN_IN_CONTEXT(context, create(context, bytes, buffer));
}

void vesta_pinned_host_buffer_destroy(vesta_pinned_host_buffer *buffer)
{
    if (!buffer)
        return;
    const context_scope scope = context_enter(buffer->context, __func__);
    context_release_pinned(buffer->context, buffer->data, buffer->size);
    context_leave(buffer->context, scope);
    free(buffer);
}

void *vesta_pinned_host_buffer_data(const vesta_pinned_host_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

int64_t vesta_pinned_host_buffer_size(const vesta_pinned_host_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}
