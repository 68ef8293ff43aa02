/* Host arrays, which free() releases. */
#pragma once

#include "support/status.h"

/* These return NULL with a message on failure, and never for a count of 0. */
void *allocate_array(int64_t count, size_t item_bytes);
void *allocate_zeros(int64_t count, size_t item_bytes);

/* Points `pointer` at `count` items of its type, and has a status as its value. */
#define ALLOCATE_ARRAY(pointer, count)                                                             \
    (((pointer) = allocate_array(count, sizeof *(pointer))) ? VESTA_OK : VESTA_OUT_OF_HOST_MEMORY)
#define ALLOCATE_ZEROS(pointer, count)                                                             \
    (((pointer) = allocate_zeros(count, sizeof *(pointer))) ? VESTA_OK : VESTA_OUT_OF_HOST_MEMORY)
