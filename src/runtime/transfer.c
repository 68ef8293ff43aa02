/* Moving data between the host and a context's device. */
#include "base/sizes.h"
#include "runtime/context.h"

#include <math.h>
#include <string.h>

vesta_status check_memory(vesta_memory memory)
{
    VESTA_REQUIRE(memory == VESTA_MEMORY_HOST || memory == VESTA_MEMORY_DEVICE,
                  "%d is neither VESTA_MEMORY_HOST nor VESTA_MEMORY_DEVICE", memory);
    return VESTA_OK;
}

static bool goes_through_staging(const vesta_context *context, const void *theirs,
                                 vesta_memory memory, int64_t bytes)
{
    return memory == VESTA_MEMORY_HOST && !context_shares_host_memory(context) &&
           bytes >= STAGE_FROM_BYTES &&
           !context->device->streams->is_pinned(context->device, theirs);
}

vesta_status context_write(vesta_context *context, void *to, const void *from, vesta_memory memory,
                           int64_t bytes)
{
    backend *device = context->device;
    if (to == from)
        return VESTA_OK;
    if (!goes_through_staging(context, from, memory, bytes))
        return backend_copy(device, to, from, bytes);

    const int64_t chunk = context->staging.chunk_bytes;
    for (int64_t done = 0; done < bytes; done += chunk)
        VESTA_TRY(staging_upload(context, &context->staging, STREAM_MAIN, (char *)to + done,
                                 (const char *)from + done, smaller(chunk, bytes - done)));
    return VESTA_OK;
}

vesta_status context_read(vesta_context *context, void *to, vesta_memory memory, const void *from,
                          int64_t bytes)
{
    backend *device = context->device;
    if (goes_through_staging(context, to, memory, bytes))
        return staging_download(context, &context->staging, to, from, bytes);
    VESTA_TRY(backend_copy(device, to, from, bytes));
    return device->runtime->synchronize(device);
}

vesta_status context_copy(vesta_context *context, arena *device, const void *from,
                          vesta_memory memory, int64_t bytes, void *pointer)
{
    void *copy = NULL;
    VESTA_TRY(arena_allocate(device, bytes, 1, (void *)&copy));
    memcpy(pointer, (void *)&copy, sizeof copy);
    return context_write(context, copy, from, memory, bytes);
}

vesta_status context_mirror(vesta_context *context, arena *memory, int64_t count, size_t item_bytes,
                            void *pointer)
{
    if (context_shares_host_memory(context))
        return VESTA_OK;
    void *original = NULL;
    void *copy = NULL;
    memcpy(&original, pointer, sizeof original);
    VESTA_TRY(arena_allocate(memory, count, item_bytes, &copy));
    memcpy(pointer, &copy, sizeof copy);
    const int64_t bytes = count * (int64_t)item_bytes;
    return memory->ledger ? context_write(context, copy, original, VESTA_MEMORY_HOST, bytes)
                          : context_read(context, copy, VESTA_MEMORY_HOST, original, bytes);
}

vesta_status context_reduce(vesta_context *context, reduction kind, int64_t count, const double *x,
                            const double *y, double scale, double *result)
{
    backend *device = context->device;
    VESTA_TRY(device->vectors->reduce(device, kind, count, x, y, scale, context->results));
    return device->runtime->fetch(device, result, context->results, sizeof *result);
}

vesta_status context_norm(vesta_context *context, int64_t count, const double *x, double *norm)
{
    double squares = 0;
    VESTA_TRY(context_reduce(context, REDUCE_ABSOLUTE_MAX, count, x, NULL, 1, norm));
    if (!isnormal(*norm))
        return VESTA_OK;
    VESTA_TRY(context_reduce(context, REDUCE_SQUARES, count, x, NULL, 1 / *norm, &squares));
    *norm *= sqrt(squares);
    return VESTA_OK;
}

vesta_status context_all_finite(vesta_context *context, int64_t count, const double *x,
                                bool *finite)
{
    double largest = 0;
    VESTA_TRY(context_reduce(context, REDUCE_ABSOLUTE_MAX, count, x, NULL, 1, &largest));
    *finite = isfinite(largest);
    return VESTA_OK;
}
