#include "transfers.h"

#include <string.h>

static vesta_status queue_copy(cudaStream_t stream, void *to, const void *from, copy_shape shape)
{
    if (shape.to_pitch == shape.bytes && shape.from_pitch == shape.bytes)
        return CUDA_CALL(cudaMemcpyAsync, to, from, (size_t)(shape.bytes * shape.lines),
                         cudaMemcpyDefault, stream);
    if (shape.to_pitch <= INT32_MAX && shape.from_pitch <= INT32_MAX)
        return CUDA_CALL(cudaMemcpy2DAsync, to, (size_t)shape.to_pitch, from,
                         (size_t)shape.from_pitch, (size_t)shape.bytes, (size_t)shape.lines,
                         cudaMemcpyDefault, stream);
    /* Past the largest pitch that CUDA takes. */
    for (int64_t line = 0; line < shape.lines; line++)
        CUDA_TRY(cudaMemcpyAsync, (char *)to + line * shape.to_pitch,
                 (const char *)from + line * shape.from_pitch, (size_t)shape.bytes,
                 cudaMemcpyDefault, stream);
    return VESTA_OK;
}

vesta_status cuda_copy_on(backend *self, cudaStream_t stream, void *to, const void *from,
                          copy_shape shape)
{
    if (shape.bytes == 0)
        return VESTA_OK;
    VESTA_TRY(queue_copy(stream, to, from, shape));
    /* CUDA is done with pageable memory on return only because it has had to stage it. */
    const bool waits =
        cuda_of(self)->reaches_pageable_memory &&
        !(self->streams->is_pinned(self, from) && self->streams->is_pinned(self, to));
    return waits ? CUDA_CALL(cudaStreamSynchronize, stream) : VESTA_OK;
}

vesta_status cuda_copy(backend *self, void *to, const void *from, copy_shape shape)
{
    return cuda_copy_on(self, cuda_of(self)->main, to, from, shape);
}

vesta_status cuda_zero(backend *self, void *to, int64_t bytes)
{
    return bytes == 0 ? VESTA_OK
                      : CUDA_CALL(cudaMemsetAsync, to, 0, (size_t)bytes, cuda_of(self)->main);
}

vesta_status cuda_fetch(backend *self, void *to, const void *from, int64_t bytes)
{
    cuda_backend *device = cuda_of(self);
    const bool small = device->mailbox && bytes > 0 && bytes <= MAILBOX_BYTES;
    const bool mapped = small && from == self->mapped_results;
    if (!mapped)
        VESTA_TRY(backend_copy(self, small ? device->mailbox->copied : to, from, bytes));
    CUDA_TRY(cudaStreamSynchronize, device->main);
    if (small)
        memcpy(to, mapped ? from : device->mailbox->copied, (size_t)bytes);
    return VESTA_OK;
}

vesta_status cuda_copy_array(backend *self, arena *memory, int64_t count, size_t item_bytes,
                             void *pointer)
{
    void *original = NULL;
    void *copy = NULL;
    memcpy(&original, pointer, sizeof original);
    VESTA_TRY(arena_allocate(memory, count, item_bytes, &copy));
    memcpy(pointer, &copy, sizeof copy);
    return backend_copy(self, copy, original, count * (int64_t)item_bytes);
}

vesta_status cuda_copy_partition(backend *self, arena *memory, const block_partition *partition,
                                 int32_t column_blocks, block_partition *copy)
{
    const int64_t placed = (int64_t)partition->eliminated_blocks + partition->kept_blocks;
    *copy = *partition;
    VESTA_TRY(COPY_ARRAY(self, memory, copy->blocks, placed));
    VESTA_TRY(COPY_ARRAY(self, memory, copy->starts, placed + 1));
    return COPY_ARRAY(self, memory, copy->positions, column_blocks);
}
