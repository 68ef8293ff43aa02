/* Copies to, from and within the device. */
#pragma once

#include "backend/schur.h"
#include "device.h"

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
