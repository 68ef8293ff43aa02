#include "base/sizes.h"
#include "runtime/context.h"
#include "vesta/buffer.h"

#include <stdlib.h>

struct vesta_device_buffer {
    vesta_context *context;
    arena memory; /* One block, whose size is the capacity. */
    char *data;
    int64_t size;
};

static vesta_status grow(vesta_device_buffer *self, int64_t bytes, vesta_contents contents)
{
    backend *device = self->context->device;
    arena memory = device_arena(device);
    char *data = NULL;
    vesta_status status = ARENA_ARRAY(&memory, data, bytes);
    if (status == VESTA_OK && contents == VESTA_CONTENTS_KEEP)
        status = backend_copy(device, data, self->data, self->size);
    if (status != VESTA_OK) {
        arena_release(&memory);
        return status;
    }
    arena_release(&self->memory);
    *self = (vesta_device_buffer){self->context, memory, data, bytes};
    return VESTA_OK;
}

vesta_status vesta_device_buffer_resize(vesta_device_buffer *buffer, int64_t bytes,
                                        vesta_contents contents)
{
    VESTA_REQUIRE_POINTER(buffer);
    VESTA_REQUIRE(bytes >= 0, "the size of a buffer, %" PRId64 ", is negative", bytes);
    VESTA_REQUIRE(contents == VESTA_CONTENTS_DISCARD || contents == VESTA_CONTENTS_KEEP,
                  "%d is neither VESTA_CONTENTS_DISCARD nor VESTA_CONTENTS_KEEP", contents);
    if (bytes > buffer->memory.bytes)
        RETURN_IN_CONTEXT(buffer->context, grow(buffer, bytes, contents));
    buffer->size = bytes;
    return VESTA_OK;
}

vesta_status vesta_device_buffer_create(vesta_context *context, int64_t bytes,
                                        vesta_device_buffer **buffer)
{
    VESTA_REQUIRE_POINTER(buffer);
    *buffer = NULL;
    VESTA_REQUIRE_POINTER(context);
    vesta_device_buffer *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    self->context = context;
    const vesta_status status = vesta_device_buffer_resize(self, bytes, VESTA_CONTENTS_DISCARD);
    if (status == VESTA_OK)
        *buffer = self;
    else
        free(self);
    return status;
}

void vesta_device_buffer_destroy(vesta_device_buffer *buffer)
{
    if (buffer)
        context_release(buffer->context, &buffer->memory);
    free(buffer);
}

void *vesta_device_buffer_data(const vesta_device_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

int64_t vesta_device_buffer_size(const vesta_device_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

static vesta_status check_copy(const vesta_device_buffer *self, int64_t offset, int64_t bytes,
                               const void *array, vesta_memory memory)
{
    VESTA_REQUIRE(offset >= 0 && bytes >= 0 && bytes <= self->size - offset,
                  "%" PRId64 " bytes at offset %" PRId64 " do not lie in a buffer of %" PRId64,
                  bytes, offset, self->size);
    VESTA_REQUIRE(array || bytes == 0, "the array to copy is NULL");
    return check_memory(memory);
}

vesta_status vesta_device_buffer_write(vesta_device_buffer *buffer, int64_t offset, int64_t bytes,
                                       const void *from, vesta_memory memory)
{
    VESTA_REQUIRE_POINTER(buffer);
    VESTA_TRY(check_copy(buffer, offset, bytes, from, memory));
    if (bytes == 0)
        return VESTA_OK;
    RETURN_IN_CONTEXT(buffer->context,
                      context_write(buffer->context, buffer->data + offset, from, memory, bytes));
}

/* CUDA does not promise that a queued copy into pageable memory is complete on return. */
static vesta_status copy_out(backend *device, void *to, vesta_memory memory, const void *from,
                             int64_t bytes)
{
    if (memory == VESTA_MEMORY_HOST && device->streams && !device->streams->is_pinned(device, to))
        return device->runtime->fetch(device, to, from, bytes);
    return backend_copy(device, to, from, bytes);
}

vesta_status vesta_device_buffer_read(const vesta_device_buffer *buffer, int64_t offset,
                                      int64_t bytes, void *to, vesta_memory memory)
{
    VESTA_REQUIRE_POINTER(buffer);
    VESTA_TRY(check_copy(buffer, offset, bytes, to, memory));
    if (bytes == 0)
        return VESTA_OK;
    RETURN_IN_CONTEXT(buffer->context,
                      copy_out(buffer->context->device, to, memory, buffer->data + offset, bytes));
}
