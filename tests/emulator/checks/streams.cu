/* Streams, events and memory. A planted bug must be caught, and its corrected form must pass. */
#include <csignal>

#include "helpers.cuh"

namespace
{
enum class Omit {
    nothing,
    wait_for_upload,
    wait_for_reader,
    wait_to_refill,
    wait_for_result
};

/* Sums 1 to 4 through one pinned and one device slot, uploading on a second stream. */
bool pipeline_is_right(Omit omit)
{
    cudaStream_t work = nullptr, upload = nullptr;
    cudaEvent_t uploaded = nullptr, read = nullptr;
    double *pinned = nullptr;
    const DeviceArray<double> slot(1), sum(1);
    CHECK_CUDA(cudaStreamCreateWithFlags(&work, cudaStreamNonBlocking));
    CHECK_CUDA(cudaStreamCreateWithFlags(&upload, cudaStreamNonBlocking));
    CHECK_CUDA(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));
    CHECK_CUDA(cudaEventCreateWithFlags(&read, cudaEventDisableTiming));
    CHECK_CUDA(cudaHostAlloc(reinterpret_cast<void **>(&pinned), 2 * sizeof(double), 0));
    CHECK_CUDA(cudaMemsetAsync(sum.data, 0, sizeof(double), work));
    for (int term = 1; term <= 4; ++term) {
        if (omit != Omit::wait_to_refill)
            CHECK_CUDA(cudaEventSynchronize(uploaded));
        pinned[0] = term;
        if (omit != Omit::wait_for_reader)
            CHECK_CUDA(cudaStreamWaitEvent(upload, read, 0));
        CHECK_CUDA(cudaMemcpyAsync(slot.data, pinned, sizeof(double), cudaMemcpyDefault, upload));
        CHECK_CUDA(cudaEventRecord(uploaded, upload));
        if (omit != Omit::wait_for_upload)
            CHECK_CUDA(cudaStreamWaitEvent(work, uploaded, 0));
        CHECK_CUDA(start(1, 1, 0, work, [to = sum.data, from = slot.data] { *to += *from; }));
        CHECK_CUDA(cudaEventRecord(read, work));
    }
    CHECK_CUDA(cudaMemcpyAsync(pinned + 1, sum.data, sizeof(double), cudaMemcpyDefault, work));
    if (omit != Omit::wait_for_result)
        CHECK_CUDA(cudaStreamSynchronize(work));
    const bool right = pinned[1] == 10;

    CHECK_CUDA(cudaStreamDestroy(work));
    CHECK_CUDA(cudaStreamDestroy(upload));
    CHECK_CUDA(cudaEventDestroy(uploaded));
    CHECK_CUDA(cudaEventDestroy(read));
    CHECK_CUDA(cudaFreeHost(pinned));
    return right;
}
} // namespace

Test(streams, each_missing_wait_shows)
{
    cr_expect_eq(schedules_that_catch([] { return pipeline_is_right(Omit::nothing); }), 0);
    for (const Omit omit : {Omit::wait_for_upload, Omit::wait_for_reader, Omit::wait_to_refill,
                            Omit::wait_for_result})
        cr_expect_gt(schedules_that_catch([=] { return pipeline_is_right(omit); }), 0, "bug %d",
                     static_cast<int>(omit));

    const emulator_counters left = emulator_read_counters();
    cr_expect_eq(
        left.live_streams + left.live_events + left.live_device_bytes + left.live_pinned_bytes, 0);
}

Test(streams, only_blocking_ones_follow_the_legacy_stream)
{
    emulator_set_schedule(EMULATOR_LAZY);
    for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
        cudaStream_t stream = nullptr;
        CHECK_CUDA(cudaStreamCreateWithFlags(&stream, flags));
        bool written = false, seen = false;
        CHECK_CUDA(start(1, 1, 0, cudaStreamLegacy, [&] { written = true; }));
        CHECK_CUDA(start(1, 1, 0, stream, [&] { seen = written; }));
        CHECK_CUDA(cudaStreamDestroy(stream));
        CHECK_CUDA(cudaDeviceSynchronize());
        cr_expect_eq(seen, flags == cudaStreamDefault);
    }
}

Test(memory, pageable_arrays_are_finished_with_on_return)
{
    emulator_set_schedule(EMULATOR_LAZY);
    const DeviceArray<double> device(6);
    double rows[2][2] = {{1, 2}, {3, 4}}, back[6] = {};
    CHECK_CUDA(cudaMemcpy2DAsync(device.data, 24, rows, 16, 16, 2, cudaMemcpyDefault, nullptr));
    rows[1][0] = 0;
    CHECK_CUDA(cudaMemcpyAsync(back, device.data, sizeof back, cudaMemcpyDeviceToHost, nullptr));
    cr_expect(back[0] == 1 && back[1] == 2 && isnan(back[2]) && back[3] == 3 && back[4] == 4);
    cr_expect_eq(emulator_read_counters().bytes_to_device, 32);
    cr_expect_eq(emulator_read_counters().bytes_to_host, 48);
}

Test(memory, a_pooled_block_lasts_until_the_stream_releases_it)
{
    const auto value_survives = [] {
        int *block = nullptr, seen = 0;
        CHECK_CUDA(cudaMallocAsync(reinterpret_cast<void **>(&block), sizeof(int), nullptr));
        CHECK_CUDA(start(1, 1, 0, nullptr, [=] { *block = 5; }));
        CHECK_CUDA(start(1, 1, 0, nullptr, [=, &seen] { seen = *block; }));
        CHECK_CUDA(cudaFreeAsync(block, nullptr));
        CHECK_CUDA(cudaStreamSynchronize(nullptr));
        return seen == 5;
    };
    cr_expect_eq(schedules_that_catch(value_survives), 0);
}

Test(memory, a_copy_past_the_end_aborts, .signal = SIGABRT, .init = cr_redirect_stderr)
{
    const DeviceArray<int> device(2);
    const int host[2] = {};
    cudaMemcpyAsync(device.data + 1, host, sizeof host, cudaMemcpyDefault, nullptr);
}

Test(control, the_nth_fails_once)
{
    void *blocks[3] = {};
    emulator_fail_nth(EMULATOR_FAIL_DEVICE_ALLOCATION, 2);
    cr_expect_eq(cudaMalloc(&blocks[0], 8), cudaSuccess);
    cr_expect_eq(cudaMalloc(&blocks[1], 8), cudaErrorMemoryAllocation);
    cr_expect_eq(cudaMalloc(&blocks[2], 8), cudaSuccess);
    emulator_fail_nth(EMULATOR_FAIL_CALL, 1);
    for (void *block : blocks)
        CHECK_CUDA(cudaFree(block));
    cr_expect_eq(start(1, 1, 0, nullptr, [] {}), cudaErrorUnknown);
    cr_expect_eq(emulator_read_counters().injected_failures, 2);
    cr_expect_eq(emulator_read_counters().launches, 0);
}

Test(control, without_a_driver_the_count_is_not_written)
{
    emulator_machine machine = emulator_get_machine();
    machine.has_driver = false;
    emulator_set_machine(&machine);
    int count = -7;
    cr_expect_eq(cudaGetDeviceCount(&count), 35);
    cr_expect_eq(count, -7);
}

Test(control, a_launch_needs_the_device_of_its_stream)
{
    emulator_machine machine = emulator_get_machine();
    machine.device_count = 2;
    emulator_set_machine(&machine);
    cudaStream_t stream = nullptr;
    CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK_CUDA(cudaSetDevice(1));
    cr_expect_eq(emulator_read_counters().current_device, 1);
    cr_expect_eq(start(1, 1, 0, stream, [] {}), cudaErrorInvalidResourceHandle);
    CHECK_CUDA(cudaStreamDestroy(stream));
}
