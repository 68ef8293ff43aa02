/** Device, pinned and streamed buffers. Sizes and offsets are in bytes. */
#ifndef VESTA_BUFFER_H
#define VESTA_BUFFER_H

#include "vesta/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Device memory, counted against the context's budget. New bytes are never initialized. */
typedef struct vesta_device_buffer vesta_device_buffer;

typedef int32_t vesta_contents;
enum {
    VESTA_CONTENTS_DISCARD = 0,
    VESTA_CONTENTS_KEEP = 1
};

VESTA_API VESTA_NODISCARD vesta_status vesta_device_buffer_create(vesta_context *context,
                                                                  int64_t bytes,
                                                                  vesta_device_buffer **buffer);
VESTA_API void vesta_device_buffer_destroy(vesta_device_buffer *buffer);
VESTA_API void *vesta_device_buffer_data(const vesta_device_buffer *buffer);
VESTA_API int64_t vesta_device_buffer_size(const vesta_device_buffer *buffer);

/** Moves the data only when growing past its largest size so far. Failure changes nothing. */
VESTA_API VESTA_NODISCARD vesta_status vesta_device_buffer_resize(vesta_device_buffer *buffer,
                                                                  int64_t bytes,
                                                                  vesta_contents contents);

/** Queues a copy into the buffer. vesta_memory says when `from` may be reused. */
VESTA_API VESTA_NODISCARD vesta_status vesta_device_buffer_write(vesta_device_buffer *buffer,
                                                                 int64_t offset, int64_t bytes,
                                                                 const void *from,
                                                                 vesta_memory memory);

/**
 * Queues a copy out of the buffer. A pageable array is complete on return; a pinned or device
 * array is complete once the stream has passed the call.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_device_buffer_read(const vesta_device_buffer *buffer,
                                                                int64_t offset, int64_t bytes,
                                                                void *to, vesta_memory memory);

/**
 * Page-locked host memory, which the device copies at full speed while the host goes on. Pinning
 * is slow, so make one once and write values straight into it.
 */
typedef struct vesta_pinned_host_buffer vesta_pinned_host_buffer;

VESTA_API VESTA_NODISCARD vesta_status vesta_pinned_host_buffer_create(
    vesta_context *context, int64_t bytes, vesta_pinned_host_buffer **buffer);

/** Waits for queued work, which may still use the buffer. */
VESTA_API void vesta_pinned_host_buffer_destroy(vesta_pinned_host_buffer *buffer);
VESTA_API void *vesta_pinned_host_buffer_data(const vesta_pinned_host_buffer *buffer);
VESTA_API int64_t vesta_pinned_host_buffer_size(const vesta_pinned_host_buffer *buffer);

/**
 * Uploads a host array of any size through a small ring of chunks, so that work on one chunk runs
 * while the next one travels and the whole array never has to fit on the device.
 */
typedef struct vesta_streamed_buffer vesta_streamed_buffer;

/**
 * Queues work on `stream` that reads `chunk`: device memory that holds `bytes` bytes of the array,
 * from `offset` on. The chunk is reused after that work. Any status but VESTA_OK ends the upload.
 */
typedef vesta_status (*vesta_chunk_consumer)(void *user, const void *chunk, int64_t offset,
                                             int64_t bytes, void *stream);

/** @param chunk_bytes  The size of every chunk but an array's last; 0 for 8 MiB. */
VESTA_API VESTA_NODISCARD vesta_status vesta_streamed_buffer_create(vesta_context *context,
                                                                    int64_t chunk_bytes,
                                                                    vesta_streamed_buffer **buffer);
VESTA_API void vesta_streamed_buffer_destroy(vesta_streamed_buffer *buffer);

/** Calls `consume` for each chunk in order, on this thread. Works also when pinning fails. */
VESTA_API VESTA_NODISCARD vesta_status vesta_streamed_buffer_upload(vesta_streamed_buffer *buffer,
                                                                    int64_t bytes, const void *from,
                                                                    vesta_chunk_consumer consume,
                                                                    void *user);

#ifdef __cplusplus
}
#endif
#endif
