/* Streams; the rest of their handling is in stream_operations. */
#ifndef VESTA_GPU_STREAMS_H
#define VESTA_GPU_STREAMS_H

#include "device.h"

/* A stream that does not wait for the default one. On failure `stream` is left as it was. */
vesta_status cuda_create_stream(cudaStream_t *stream);

#endif
