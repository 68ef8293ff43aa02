#include "runtime/staging.h"

#include "base/sizes.h"
#include "runtime/context.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    PIECE_BYTES = 128 << 10 /* Several for each thread, so that a late one holds up no chunk. */
};

void *context_allocate_pinned(vesta_context *context, int64_t bytes)
{
    void *block = context->device->runtime->allocate_pinned(context->device, larger(bytes, 1));
    if (block)
        context->pinned_bytes += bytes;
    return block;
}

void context_release_pinned(vesta_context *context, void *block, int64_t bytes)
{
    if (!block)
        return;
    /* If waiting fails the device is lost, and no copy can still be using the block. */
    (void)context->device->runtime->synchronize(context->device);
    context->device->runtime->release_pinned(context->device, block);
    context->pinned_bytes -= bytes;
}

/* A device reads lines that lie changed in the cores' caches at half its rate, so this goes past
 * them. */
static void copy_for_device(char *to, const char *from, int64_t bytes)
{
    int64_t done = 0;
#ifdef __SSE2__
    const int64_t width = sizeof(__m128i);
    for (; (uintptr_t)to % width == 0 && done + width <= bytes; done += width)
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
    _mm_sfence();
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
}

static void copy_for_host(char *to, const char *from, int64_t bytes)
{
    memcpy(to, from, (size_t)bytes);
}

static void parallel_copy(void (*copy)(char *, const char *, int64_t), char *to, const char *from,
                          int64_t bytes, int threads)
{
    const int64_t pieces = divide_up(bytes, PIECE_BYTES);
    /* One thread or all: GCC's runtime ends those that a smaller team leaves out. */
#pragma omp parallel for schedule(dynamic) num_threads(pieces > 1 ? threads : 1)
    for (int64_t piece = 0; piece < pieces; piece++) {
        const int64_t start = piece * PIECE_BYTES;
        copy(to + start, from + start, smaller(PIECE_BYTES, bytes - start));
    }
}

static int64_t ring_bytes(const staging *self)
{
    return size_product(STAGING_SLOTS, self->chunk_bytes);
}

static bool pin(vesta_context *context, staging *self)
{
    if (!self->pinned && !self->refused) {
        self->pinned = context_allocate_pinned(context, ring_bytes(self));
        self->refused = !self->pinned;
    }
    return !self->refused;
}

/* Waits until a slot's last copy has finished. */
static vesta_status await_slot(backend *device, staging *self, int64_t slot)
{
    void **sent = &self->sent[slot];
    return *sent ? device->streams->host_wait(device, *sent)
                 : device->streams->create_event(device, sent);
}

vesta_status staging_upload(vesta_context *context, staging *self, stream_role stream, void *to,
                            const void *from, int64_t bytes)
{
    backend *device = context->device;
    const stream_operations *streams = device->streams;
    if (!pin(context, self))
        return streams->upload(device, stream, to, from, bytes);

    char *slot = self->pinned + self->next * self->chunk_bytes;
    void **sent = &self->sent[self->next];
    VESTA_TRY(await_slot(device, self, self->next));
    parallel_copy(copy_for_device, slot, from, bytes, context_threads(context));
    self->next = (self->next + 1) % STAGING_SLOTS;
    VESTA_TRY(streams->upload(device, stream, to, slot, bytes));
    return streams->record(device, stream, *sent);
}

/* Each chunk travels while the one before it is copied out of its slot. */
vesta_status staging_download(vesta_context *context, staging *self, void *to, const void *from,
                              int64_t bytes)
{
    backend *device = context->device;
    if (!pin(context, self))
        return device->runtime->fetch(device, to, from, bytes);
    const int64_t chunk = self->chunk_bytes, chunks = divide_up(bytes, chunk);
    for (int64_t k = 0; k <= chunks; k++) {
        if (k < chunks) {
            const int64_t slot = k % STAGING_SLOTS;
            VESTA_TRY(await_slot(device, self, slot));
            VESTA_TRY(backend_copy(device, self->pinned + slot * chunk,
                                   (const char *)from + k * chunk,
                                   smaller(chunk, bytes - k * chunk)));
            VESTA_TRY(device->streams->record(device, STREAM_MAIN, self->sent[slot]));
        }
        if (k > 0) {
            const int64_t slot = (k - 1) % STAGING_SLOTS, done = (k - 1) * chunk;
            VESTA_TRY(await_slot(device, self, slot));
            parallel_copy(copy_for_host, (char *)to + done, self->pinned + slot * chunk,
                          smaller(chunk, bytes - done), context_threads(context));
        }
    }
    return VESTA_OK;
}

void staging_release(vesta_context *context, staging *self)
{
    context_release_pinned(context, self->pinned, ring_bytes(self));
    for (int slot = 0; slot < STAGING_SLOTS; slot++)
        if (self->sent[slot])
            context->device->streams->destroy_event(context->device, self->sent[slot]);
}
