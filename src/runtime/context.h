/* The context as the rest of the library sees it. */
#pragma once

#include "backend/backend.h"
#include "backend/vectors.h"
#include "formulas/backend_calls.h"
#include "runtime/staging.h"

struct vesta_context {
    backend *device;
    arena memory;
    double *results; /* [RESULT_SLOTS] For reductions to write, and for the host to fetch. */
    staging staging;
    int64_t pinned_bytes;
};

typedef struct context_scope {
    vesta_status status;
    int previous_device;
} context_scope;

/* Destructors go on even if entering failed, since they have host memory to free. */
context_scope context_enter(vesta_context *context, const char *phase);
void context_leave(vesta_context *context, context_scope scope);

/* The body of a public function: makes `call` on the context's device and returns its status. */
#define RETURN_IN_CONTEXT(context, call)                                                           \
    do {                                                                                           \
        vesta_context *entered = (context);                                                        \
        const context_scope scope = context_enter(entered, __func__);                              \
        const vesta_status outcome = scope.status == VESTA_OK ? (call) : scope.status;             \
        context_leave(entered, scope);                                                             \
        return outcome;                                                                            \
    } while (0)

/* Releases an arena of device memory from a destructor. */
void context_release(vesta_context *context, arena *memory);

static inline bool context_shares_host_memory(const vesta_context *context)
{
    return context->device->streams == NULL;
}

static inline int context_threads(const vesta_context *context)
{
    return context->device->properties.threads;
}

VESTA_NODISCARD vesta_status check_memory(vesta_memory memory);

/* NULL when there is none. */
void *context_allocate_pinned(vesta_context *context, int64_t bytes);
void context_release_pinned(vesta_context *context, void *block, int64_t bytes);

/* Queues a copy to device memory by the fastest route. */
VESTA_NODISCARD vesta_status context_write(vesta_context *context, void *to, const void *from,
                                           vesta_memory memory, int64_t bytes);

/* The same into a new array of `device`, which it stores in `*pointer`. */
VESTA_NODISCARD vesta_status context_copy(vesta_context *context, arena *device, const void *from,
                                          vesta_memory memory, int64_t bytes, void *pointer);

/* Copies from device memory by the fastest route, and waits. */
VESTA_NODISCARD vesta_status context_read(vesta_context *context, void *to, vesta_memory memory,
                                          const void *from, int64_t bytes);

/*
 * Replaces `*pointer`, an array that outlives the arena, with the same data in the arena's kind of
 * memory, host or device. Where the two are one memory, nothing is copied.
 */
VESTA_NODISCARD vesta_status context_mirror(vesta_context *context, arena *memory, int64_t count,
                                            size_t item_bytes, void *pointer);

#define CONTEXT_MIRROR(context, memory, pointer, count)                                            \
    context_mirror(context, memory, count, sizeof *(pointer), (void *)&(pointer))

/* Reduces device vectors to a number in host memory. Waits. */
VESTA_NODISCARD vesta_status context_reduce(vesta_context *context, reduction kind, int64_t count,
                                            const double *x, const double *y, double scale,
                                            double *result);

/* The Euclidean norm, without overflow or underflow. Waits. */
VESTA_NODISCARD vesta_status context_norm(vesta_context *context, int64_t count, const double *x,
                                          double *norm);

/* Whether every entry of a device vector is finite. Waits. */
VESTA_NODISCARD vesta_status context_all_finite(vesta_context *context, int64_t count,
                                                const double *x, bool *finite);
