/* Streams; the rest of their handling is in stream_operations. */
#pragma once

#include "device.h"

/* A stream that does not wait for the default one. On failure `stream` is left as it was. */
vesta_status cuda_create_stream(cudaStream_t *stream);

/*
 * While a graph is being captured, CUDA by default forbids every thread to wait or allocate, and
 * spoils the capture if one does. Our work is no part of it, so between these the thread is exempt.
 */
void cuda_ignore_captures(cuda_backend *self);
void cuda_heed_captures(cuda_backend *self);

/* Makes CUDA's context current in this thread, and refuses a main stream that is being captured. */
vesta_status cuda_prepare_call(const cuda_backend *self);

/* Makes the caller's stream the main one, if it can be. */
vesta_status cuda_adopt_stream(cuda_backend *self, cudaStream_t stream);
