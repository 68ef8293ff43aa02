/* The CPU back end's runtime. Device memory is host memory, and all work is done on return. */
#include "host.h"
#include "services.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    COPY_CHUNK = 1 << 18 /* Bytes: long enough for memcpy to reach its full speed. */
};

index_range host_share(const int32_t *starts, int32_t count, int share, int shares)
{
    if (shares == 1)
        return (index_range){0, count};
    /* Each list weighs one more than its items, so that empty ones are shared out too. */
    const int64_t weight = (int64_t)starts[count] - starts[0] + count;
    int32_t bounds[2];
    for (int side = 0; side < 2; side++) {
        const int64_t wanted = starts[0] + weight * (share + side) / shares;
        int32_t low = 0;
        for (int32_t high = count; low < high;) {
            const int32_t middle = low + (high - low) / 2;
            if ((int64_t)starts[middle] + middle < wanted)
                low = middle + 1;
            else
                high = middle;
        }
        bounds[side] = low;
    }
    return (index_range){bounds[0], bounds[1]};
}

static void destroy(backend *self)
{
    free(self);
}

/* There is no device to select: what is saved and restored is the caller's OpenMP thread count. */
static vesta_status enter(backend *self, const char *phase, int *previous_threads)
{
    (void)phase;
    *previous_threads = omp_get_max_threads();
    omp_set_num_threads(self->properties.threads);
    return VESTA_OK;
}

static void leave(backend *self, int previous_threads)
{
    (void)self;
    omp_set_num_threads(previous_threads);
}

static vesta_status nothing_pending(backend *self)
{
    (void)self;
    return VESTA_OK;
}

static vesta_status vendor_handle(backend *self, vesta_vendor_library library, void **handle)
{
    (void)self;
    (void)library;
    *handle = NULL;
    return VESTA_FAIL(VESTA_UNSUPPORTED, "the CPU back end has no CUDA library handles");
}

static void *allocate_pinned(backend *self, int64_t bytes)
{
    (void)self;
    return host_allocate(bytes);
}

static void release_pinned(backend *self, void *block)
{
    (void)self;
    free(block);
}

static int threads_for_bytes(const backend *self, int64_t bytes)
{
    return host_threads(self, bytes / (int64_t)sizeof(double));
}

static vesta_status copy(backend *self, void *to, const void *from, copy_shape shape)
{
    if (to == from && (shape.lines == 1 || shape.to_pitch == shape.from_pitch))
        return VESTA_OK;
    if (shape.lines == 1 && shape.bytes > 0 && shape.bytes <= COPY_CHUNK) {
        memcpy(to, from, (size_t)shape.bytes);
        return VESTA_OK;
    }
    const int64_t chunks = divide_up(shape.bytes, COPY_CHUNK);
#pragma omp parallel for num_threads(threads_for_bytes(self, shape.lines *shape.bytes))
    for (int64_t task = 0; task < shape.lines * chunks; task++) {
        const int64_t line = task / chunks;
        const int64_t start = task % chunks * COPY_CHUNK;
        memcpy((char *)to + line * shape.to_pitch + start,
               (const char *)from + line * shape.from_pitch + start,
               (size_t)smaller(COPY_CHUNK, shape.bytes - start));
    }
    return VESTA_OK;
}

static vesta_status zero(backend *self, void *to, int64_t bytes)
{
#pragma omp parallel for num_threads(threads_for_bytes(self, bytes))
    for (int64_t start = 0; start < bytes; start += COPY_CHUNK)
        memset((char *)to + start, 0, (size_t)smaller(COPY_CHUNK, bytes - start));
    return VESTA_OK;
}

static void *allocate_block(void *user, int64_t bytes, void *stream)
{
    (void)user;
    (void)stream;
    return host_block_allocate(bytes);
}

static void release_block(void *user, void *block, int64_t bytes, void *stream)
{
    (void)user;
    (void)stream;
    host_block_release(block, bytes);
}

static void read_processor_name(char *name, size_t size)
{
    unsigned brand[13] = {0};
#ifdef __x86_64__
    const unsigned first_brand_leaf = 0x80000002;
    for (size_t leaf = 0; leaf < 3; leaf++) {
        unsigned *words = brand + 4 * leaf;
        __get_cpuid(first_brand_leaf + (unsigned)leaf, words, words + 1, words + 2, words + 3);
    }
#endif
    const char *text = (const char *)brand;
    text += strspn(text, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    if (length > 0)
        (void)snprintf(name, size, "%.*s", (int)length, text);
    else
        (void)snprintf(name, size, "CPU");
}

static void read_properties(int32_t threads, vesta_device_properties *properties)
{
    properties->struct_size = sizeof *properties;
    read_processor_name(properties->name, sizeof properties->name);
    properties->backend = VESTA_BACKEND_CPU;
    properties->device = -1;
    properties->threads = (int32_t)smaller(threads, omp_get_thread_limit());
    properties->memory_bytes = larger(sysconf(_SC_PHYS_PAGES), 0) * sysconf(_SC_PAGESIZE);
#ifdef _SC_LEVEL3_CACHE_SIZE
    properties->cache_bytes = larger(sysconf(_SC_LEVEL3_CACHE_SIZE), 0);
#endif
}

vesta_status host_backend_create(const vesta_context_options *options, backend **created)
{
    static const runtime_operations runtime = {
        .destroy = destroy,
        .enter = enter,
        .leave = leave,
        .synchronize = nothing_pending,
        .trim = nothing_pending,
        .vendor_handle = vendor_handle,
        .allocate_pinned = allocate_pinned,
        .release_pinned = release_pinned,
        .copy = copy,
        .zero = zero,
        .fetch = backend_copy,
    };
    static const cholesky_operations cholesky = {
        .create_dense = host_create_dense,
        .create_sparse = host_create_sparse,
    };
    static const vesta_allocator heap = {.allocate = allocate_block, .release = release_block};

    host_backend *host = NULL;
    *created = NULL;
    VESTA_TRY(OBJECT_NEW(host));
    host->services =
        (host_services){error_describe, object_allocate, arena_allocate, blas_limit, blas_restore};
    backend *self = *created = &host->base;
    self->runtime = &runtime;
    self->vectors = &host_vector_operations;
    self->matrices = &host_matrix_operations;
    self->views = &host_view_operations;
    self->covariance = &host_covariance_operations;
    self->double_double = &host_double_double_operations;
    self->schur = &host_schur_operations;
    self->implicit = &host_implicit_operations;
    self->cholesky = &cholesky;
    self->qr = &host_qr_operations;
    self->models = &host_model_operations;
    self->batches = &host_batch_operations;
    self->costs = host_cost_model();
    self->memory.allocator = options->allocator ? *options->allocator : heap;
    self->memory.budget = options->memory_budget;
    read_properties(options->threads, &self->properties);
    return VESTA_OK;
}
