/* Device and pinned memory. */
#pragma once

#include "device.h"

/* Learns how the device treats memory, and sets the ledger's allocator: the caller's, or a pool. */
vesta_status cuda_create_allocator(cuda_backend *self, const vesta_context_options *options);

void *cuda_allocate_pinned(backend *self, int64_t bytes);
void cuda_release_pinned(backend *self, void *block);
