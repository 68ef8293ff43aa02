/* Host arrays, which free() releases. */
#ifndef VESTA_CLI_SUPPORT_HOST_MEMORY_H
#define VESTA_CLI_SUPPORT_HOST_MEMORY_H

#include "support/failure.h"

/* These return NULL with a message on failure, and never for a count of 0. */
void *host_allocate(int64_t count, size_t item_bytes);
void *host_allocate_zeros(int64_t count, size_t item_bytes);

/* Points `pointer` at `count` items of its type, and has a status as its value. */
#define HOST_ALLOCATE(pointer, count)                                                              \
    (((pointer) = host_allocate(count, sizeof *(pointer))) ? VESTA_OK : VESTA_OUT_OF_HOST_MEMORY)
#define HOST_ALLOCATE_ZEROS(pointer, count)                                                        \
    (((pointer) = host_allocate_zeros(count, sizeof *(pointer))) ? VESTA_OK                        \
                                                                 : VESTA_OUT_OF_HOST_MEMORY)

#endif
