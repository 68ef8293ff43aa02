/* Device and pinned memory, and copies between them: the memory half of runtime_operations. */
#ifndef VESTA_GPU_TRANSFERS_H
#define VESTA_GPU_TRANSFERS_H

#include "backend/schur.h"
#include "device.h"

/* Learns how the device treats memory, and sets the ledger's allocator: the caller's, or a pool. */
vesta_status cuda_create_allocator(cuda_backend *self, const vesta_context_options *options);

void *cuda_allocate_pinned(backend *self, int64_t bytes);
void cuda_release_pinned(backend *self, void *block);
vesta_status cuda_copy(backend *self, void *to, const void *from, copy_shape shape);
vesta_status cuda_copy_on(backend *self, cudaStream_t stream, void *to, const void *from,
                          copy_shape shape);
vesta_status cuda_zero(backend *self, void *to, int64_t bytes);
vesta_status cuda_fetch(backend *self, void *to, const void *from, int64_t bytes);

/* Replaces `*pointer`, a host array of any type, with a copy of it in a device arena. */
vesta_status cuda_copy_array(backend *self, arena *memory, int64_t count, size_t item_bytes,
                             void *pointer);

#define COPY_ARRAY(self, memory, pointer, count)                                                   \
    cuda_copy_array(self, memory, count, sizeof *(pointer), (void *)&(pointer))

vesta_status cuda_copy_partition(backend *self, arena *memory, const block_partition *partition,
                                 int32_t column_blocks, block_partition *copy);

#endif
