#include "streams.h"

#include "transfers.h"

static bool is_pinned(backend *self, const void *host)
{
    (void)self;
    struct cudaPointerAttributes attributes;
    if (cudaPointerGetAttributes(&attributes, host) == cudaSuccess)
        return attributes.type != cudaMemoryTypeUnregistered;
    (void)cudaGetLastError();
    return false;
}

/* A creation that fails may still write a handle, which must not be kept. */
vesta_status cuda_create_stream(cudaStream_t *stream)
{
    cudaStream_t created = NULL;
    CUDA_TRY(cudaStreamCreateWithFlags, &created, cudaStreamNonBlocking);
    *stream = created;
    return VESTA_OK;
}

/* Most contexts never upload in the background, so that stream is made on first use. */
static vesta_status stream_for(backend *self, stream_role role, cudaStream_t *stream)
{
    cuda_backend *device = cuda_of(self);
    if (role == STREAM_UPLOAD && !device->upload)
        VESTA_TRY(cuda_create_stream(&device->upload));
    *stream = role == STREAM_UPLOAD ? device->upload : device->main;
    return VESTA_OK;
}

static vesta_status upload(backend *self, stream_role role, void *to, const void *host,
                           int64_t bytes)
{
    cudaStream_t stream = NULL;
    VESTA_TRY(stream_for(self, role, &stream));
    return cuda_copy_on(self, stream, to, host, (copy_shape){bytes, 1, bytes, bytes});
}

static vesta_status create_event(backend *self, void **event)
{
    (void)self;
    cudaEvent_t created = NULL;
    CUDA_TRY(cudaEventCreateWithFlags, &created, cudaEventDisableTiming);
    *event = created;
    return VESTA_OK;
}

static void destroy_event(backend *self, void *event)
{
    (void)self;
    (void)cudaEventDestroy(event);
}

static vesta_status record(backend *self, stream_role role, void *event)
{
    cudaStream_t stream = NULL;
    VESTA_TRY(stream_for(self, role, &stream));
    return CUDA_CALL(cudaEventRecord, event, stream);
}

static vesta_status stream_wait(backend *self, stream_role role, void *event)
{
    cudaStream_t stream = NULL;
    VESTA_TRY(stream_for(self, role, &stream));
    return CUDA_CALL(cudaStreamWaitEvent, stream, event, 0);
}

static vesta_status host_wait(backend *self, void *event)
{
    (void)self;
    return CUDA_CALL(cudaEventSynchronize, event);
}

void cuda_ignore_captures(cuda_backend *self)
{
    if (self->calls_open++ > 0)
        return;
    self->callers_capture_mode = cudaStreamCaptureModeRelaxed;
    (void)cudaThreadExchangeStreamCaptureMode(&self->callers_capture_mode);
}

void cuda_heed_captures(cuda_backend *self)
{
    if (--self->calls_open == 0)
        (void)cudaThreadExchangeStreamCaptureMode(&self->callers_capture_mode);
}

/* Work captured into a CUDA graph does not run, so its results and its memory would be missing. */
static vesta_status refuse_capture(cudaStream_t stream)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    CUDA_TRY(cudaStreamIsCapturing, stream, &capture);
    if (capture != cudaStreamCaptureStatusNone)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "the context's stream is being captured into a graph");
    return VESTA_OK;
}

vesta_status cuda_prepare_call(const cuda_backend *self)
{
    if (!self->main) /* The device is still being opened. */
        return VESTA_OK;
    /* A new thread has no current context, and cuBLAS does not always make one. */
    CUDA_TRY(cudaFree, NULL);
    return refuse_capture(self->main);
}

vesta_status cuda_adopt_stream(cuda_backend *self, cudaStream_t stream)
{
    VESTA_TRY(refuse_capture(stream));
    /* Only a stream of this device takes its event. cudaStreamGetDevice would need CUDA 12.8. */
    void *event = NULL;
    VESTA_TRY(create_event(&self->base, &event));
    const cudaError_t error = cudaEventRecord(event, stream);
    const vesta_status status = cuda_check(error, "cudaEventRecord");
    destroy_event(&self->base, event);
    VESTA_REQUIRE(error != cudaErrorInvalidResourceHandle, "the stream is not one of device %d",
                  self->base.properties.device);
    VESTA_TRY(status);
    self->main = stream;
    return VESTA_OK;
}

const stream_operations cuda_streams = {.is_pinned = is_pinned,
                                        .upload = upload,
                                        .create_event = create_event,
                                        .destroy_event = destroy_event,
                                        .record = record,
                                        .stream_wait = stream_wait,
                                        .host_wait = host_wait};
