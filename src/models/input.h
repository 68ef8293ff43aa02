/* What taking a caller's arrays into a model needs, for both sorts of group. */
#pragma once

#include "models/model.h"

enum {
    /* One for the indices of each argument, and one for each pair of arguments. */
    MOST_SEARCHES = VESTA_MAX_ARGUMENTS * (VESTA_MAX_ARGUMENTS + 1) / 2,
    NOT_FOUND = INT32_MAX
};

/* Searches of model_operations that are queued together, and waited for once. */
typedef struct searches {
    vesta_context *context;
    arena memory;
    int32_t *queued;              /* [MOST_SEARCHES] For each search to lower. */
    int32_t found[MOST_SEARCHES]; /* After searches_finish(): an index, or NOT_FOUND. */
} searches;

/* Call searches_finish() whatever this returns. */
VESTA_NODISCARD vesta_status searches_begin(searches *self, vesta_context *context);

/* `status` is that of beginning and queueing. After it, the caller's arrays are no longer read. */
VESTA_NODISCARD vesta_status searches_finish(searches *self, vesta_status status);

/* Replaces `*pointer`, a caller's array or NULL, with one that the host can read. */
VESTA_NODISCARD vesta_status input_on_host(vesta_context *context, arena *host, vesta_memory memory,
                                           int64_t bytes, void *pointer);

/* Makes room for one more in `*array`, which lies in a host arena and has `count` items. */
VESTA_NODISCARD vesta_status input_grow(arena *host, int32_t count, int64_t *room,
                                        size_t item_bytes, void *array);

void input_label(char label[LABEL_BYTES], const char *sort, int32_t id, const char *name);

/* context_copy() for an entry of each residual, which must be finite. `what` names one in messages.
 */
VESTA_NODISCARD vesta_status input_entries(vesta_context *context, arena *device,
                                           entry_array entries, vesta_memory memory,
                                           const char *label, const char *what, void *pointer);
