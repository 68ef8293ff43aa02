/* What the program around the library does with CUDA: its threads, errors, streams and graphs. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#ifdef VESTA_HAVE_CUDA
#include <cuda_runtime_api.h>
#include <pthread.h>

static vesta_context *cuda_context(void)
{
    if (current_target() == TARGET_CPU)
        cr_skip_test("it needs a CUDA device");
    return test_context();
}

static void check_sparse_solve(vesta_context *context)
{
    const oracle truth = oracle_make(mixed_sample(VESTA_GENERAL), NULL, NULL);
    const method_case sparse = {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE};
    check_method(context, &truth, NULL, FORM_BLOCKS, method_options(&sparse));
}

static void check_capture_ends_well(cudaStream_t stream)
{
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    CHECK(cudaGraphDestroy(graph) == cudaSuccess);
}

Test(host_program, may_leave_an_error_of_its_own_unread)
{
    vesta_context *context = cuda_context();
    CHECK(cudaSetDevice(1000) == cudaErrorInvalidDevice);
    check_sparse_solve(context);
    finish_context(context);
}

Test(host_program, may_capture_another_stream)
{
    vesta_context *context = cuda_context();
    cudaStream_t other = NULL;
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking) == cudaSuccess);
    CHECK(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal) == cudaSuccess);
    check_sparse_solve(context);
    check_capture_ends_well(other);
    CHECK(cudaStreamDestroy(other) == cudaSuccess);
    finish_context(context);
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess);
    CHECK(mode == cudaStreamCaptureModeGlobal);
}

Test(host_program, may_not_capture_the_stream_of_a_context)
{
    vesta_context *context = cuda_context();
    vesta_context_options options = test_context_options();
    options.stream = vesta_context_stream(context);
    vesta_context *second = NULL;
    vesta_device_buffer *buffer = NULL;
    CHECK(cudaStreamBeginCapture(options.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    CHECK_FAILS(vesta_device_buffer_create(context, 8, &buffer), VESTA_UNSUPPORTED, "captured");
    CHECK_FAILS(vesta_context_create(&options, &second), VESTA_UNSUPPORTED, "captured");
    check_capture_ends_well(options.stream);
    check_sparse_solve(context);
    finish_context(context);
}

typedef struct product {
    vesta_operator *op;
    double *x, *y;
    vesta_status status;
} product;

static void *multiply(void *argument)
{
    product *self = argument;
    self->status = vesta_operator_multiply(self->op, 1, self->x, 0, self->y);
    return NULL;
}

Test(host_program, may_start_a_thread_with_a_call_of_cublas)
{
    enum {
        ORDER = 200
    };
    vesta_context *context = cuda_context();
    vesta_matrix *matrix = sample_matrix(context, dense_sample(ORDER, ORDER), FORM_DENSE_COLUMNS);
    product job = {.x = device_copy(context, ORDER, random_vector(ORDER)),
                   .y = device_copy(context, ORDER, random_vector(ORDER))};
    CHECK_OK(vesta_operator_create(matrix, &job.op));
    CHECK_OK(vesta_operator_multiply(job.op, 1, job.x, 0, job.y));
    const double *expected = host_copy(context, ORDER, job.y);
    CHECK_OK(vesta_vector_fill(context, ORDER, 0, job.y));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, multiply, &job) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(job.status == VESTA_OK && same_bits(ORDER, host_copy(context, ORDER, job.y), expected));
    vesta_operator_destroy(job.op);
    vesta_matrix_destroy(matrix);
    finish_context(context);
}
#endif

#ifdef VESTA_EMULATED
Test(host_program, may_not_give_the_stream_of_another_device)
{
    emulator_machine machine = emulator_get_machine();
    machine.device_count = 2;
    emulator_set_machine(&machine);
    vesta_context *first = test_context();
    vesta_context_options options = test_context_options();
    options.device = 1;
    options.stream = vesta_context_stream(first);
    vesta_context *second = NULL;
    CHECK_FAILS(vesta_context_create(&options, &second), VESTA_INVALID_ARGUMENT, "stream", "1");
    finish_context(first);
}
#endif
