/* Blocks, warps and launches. A planted bug must be caught, and its corrected form must pass. */
#include <csignal>

#include "helpers.cuh"

namespace
{
constexpr unsigned all_lanes = 0xffffffffU;

/* Each thread reads what the thread `distance` away wrote, in 32 or in all of 96 threads. */
bool neighbours_agree(int distance, bool within_warp, bool synchronized)
{
    const int threads = within_warp ? 32 : 96;
    int wrong = 0;
    run(
        threads,
        [&] {
            auto *shared = static_cast<double *>(emulator_dynamic_shared());
            const int self = static_cast<int>(threadIdx.x), other = self + distance;
            shared[self] = self;
            if (synchronized && !within_warp)
                __syncthreads();
            else if (synchronized || !within_warp)
                __syncwarp();
            if (other >= 0 && other < threads)
                wrong += shared[other] != other;
        },
        threads * sizeof(double));
    return wrong == 0;
}
} // namespace

Test(barriers, a_missing_one_shows_in_either_direction)
{
    for (const bool within_warp : {false, true})
        for (const int distance : {-1, 1}) {
            cr_expect_eq(
                schedules_that_catch([=] { return neighbours_agree(distance, within_warp, true); }),
                0);
            cr_expect_gt(schedules_that_catch(
                             [=] { return neighbours_agree(distance, within_warp, false); }),
                         0);
        }
}

Test(barriers, reduce_in_static_shared_memory)
{
    const auto sums_are_right = [] {
        const DeviceArray<int> sums(7);
        CHECK_CUDA(start(7, 1024, 0, nullptr, [out = sums.data] {
            __shared__ int partial[1024];
            partial[threadIdx.x] = static_cast<int>(threadIdx.x + blockIdx.x);
            for (unsigned half = 512; half > 0; half /= 2) {
                __syncthreads();
                if (threadIdx.x < half)
                    partial[threadIdx.x] += partial[threadIdx.x + half];
            }
            if (threadIdx.x == 0)
                out[blockIdx.x] = partial[0];
        }));
        CHECK_CUDA(cudaDeviceSynchronize());
        int wrong = 0;
        for (int block = 0; block < 7; ++block)
            wrong += sums.data[block] != 1023 * 512 + 1024 * block;
        return wrong == 0;
    };
    cr_expect_eq(schedules_that_catch(sums_are_right), 0);
}

Test(barriers, votes_leave_out_threads_that_returned)
{
    int right = 0;
    run(100, [&] {
        if (threadIdx.x >= 70)
            return;
        const int any = __syncthreads_or(threadIdx.x == 69);
        const int all = __syncthreads_and(threadIdx.x < 70);
        const int most = __syncthreads_and(threadIdx.x != 3);
        right += any && all && !most;
    });
    cr_expect_eq(right, 70);
}

Test(barriers, a_deadlock_aborts, .signal = SIGABRT, .init = cr_redirect_stderr)
{
    run(32, [] {
        if (threadIdx.x == 0)
            __syncthreads();
        else
            __syncwarp();
    });
}

Test(barriers, two_different_ones_abort, .signal = SIGABRT, .init = cr_redirect_stderr)
{
    run(64, [] {
        if (threadIdx.x < 32)
            __syncthreads();
        __syncthreads();
    });
}

Test(warps, shuffles_keep_to_their_width)
{
    int wrong = 0;
    run(64, [&] {
        const int self = static_cast<int>(threadIdx.x), place = self % 8;
        const int indexed = __shfl_sync(all_lanes, self, 11, 8);
        const double down = __shfl_down_sync(all_lanes, 1.0 * self, 3, 8);
        const int up = __shfl_up_sync(all_lanes, self, 3, 8);
        const int across = __shfl_xor_sync(all_lanes, self, 8, 8);
        wrong += indexed != self - place + 3 || down != (place < 5 ? self + 3 : self) ||
                 up != (place >= 3 ? self - 3 : self) || across != (self & ~8);
    });
    cr_expect_eq(wrong, 0);
}

Test(warps, groups_with_their_own_masks_go_at_their_own_pace)
{
    const auto sums_are_right = [] {
        int wrong = 0;
        run(32, [&] {
            const unsigned group = threadIdx.x / 8, mask = 0xffU << 8 * group;
            unsigned value = __shfl_sync(all_lanes, threadIdx.x, 31) - 30;
            for (unsigned round = 0; round <= group; ++round)
                for (int flip = 4; flip > 0; flip /= 2)
                    value += __shfl_xor_sync(mask, value, flip);
            wrong += __shfl_sync(all_lanes, value, 31) != 4096 || value != 8U << 3 * group;
        });
        return wrong == 0;
    };
    cr_expect_eq(schedules_that_catch(sums_are_right), 0);
}

Test(warps, absent_lanes_do_not_vote_and_hold_nan)
{
    struct Row {
        double entries[16];
    };
    int right = 0;
    run(20, [&] {
        const unsigned odd = __ballot_sync(all_lanes, threadIdx.x % 2 == 1);
        const int all = __all_sync(all_lanes, 1);
        Row mine = {};
        mine.entries[15] = threadIdx.x;
        const Row *rows = emulator_warp_gather(mine);
        right += odd == 0xaaaaa && all && rows[19].entries[15] == 19 && isnan(rows[20].entries[0]);
    });
    cr_expect_eq(right, 20);
}

Test(sleeping, lets_other_threads_run)
{
    const auto tickets_are_in_order = [] {
        unsigned turn = 0;
        run(96, [&] {
            while (atomicAdd(&turn, 0) != threadIdx.x * 5 % 96)
                __nanosleep(20);
            atomicAdd(&turn, 1);
        });
        return turn == 96;
    };
    cr_expect_eq(schedules_that_catch(tickets_are_in_order), 0);
}

Test(sleeping, for_ever_aborts, .signal = SIGABRT, .init = cr_redirect_stderr)
{
    int flag = 0;
    run(1, [&] {
        while (__ldcg(&flag) == 0)
            __nanosleep(20);
    });
}

Test(launches, visit_every_thread_once_and_blocks_out_of_order)
{
    const auto last_block_comes_last = [] {
        int visits[3 * 4 * 5][2 * 3 * 7] = {};
        unsigned last = 0;
        CHECK_CUDA(start({3, 4, 5}, {2, 3, 7}, 0, nullptr, [&] {
            last = (blockIdx.z * 4 + blockIdx.y) * 3 + blockIdx.x;
            ++visits[last][(threadIdx.z * 3 + threadIdx.y) * 2 + threadIdx.x];
        }));
        CHECK_CUDA(cudaDeviceSynchronize());
        int wrong = 0;
        for (const auto &block : visits)
            for (const int count : block)
                wrong += count != 1;
        cr_expect_eq(wrong, 0);
        return last == 59;
    };
    cr_expect_eq(schedules_that_catch(last_block_comes_last), EMULATOR_SCHEDULE_COUNT - 1);
}

Test(launches, keep_to_the_limits)
{
    emulator_machine machine = emulator_get_machine();
    machine.max_grid_blocks = 5;
    machine.shared_bytes_per_block = 65536;
    emulator_set_machine(&machine);
    auto body = [] {};
    cr_expect_eq(start(0, 1, 0, nullptr, body), cudaErrorInvalidConfiguration);
    cr_expect_eq(start(6, 1, 0, nullptr, body), cudaErrorInvalidConfiguration);
    cr_expect_eq(start({1, 65536}, 1, 0, nullptr, body), cudaErrorInvalidConfiguration);
    cr_expect_eq(start(1, {32, 33}, 0, nullptr, body), cudaErrorInvalidConfiguration);
    cr_expect_eq(start(5, 1024, 49152, nullptr, body), cudaSuccess);
    cr_expect_eq(start(1, 1, 49153, nullptr, body), cudaErrorInvalidValue);
    cr_expect_eq(cudaGetLastError(), cudaErrorInvalidValue);
    cr_expect_eq(cudaGetLastError(), cudaSuccess);

    const auto kernel = call_body<decltype(body)>;
    cr_expect_neq(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 65537),
                  cudaSuccess);
    CHECK_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
    cr_expect_eq(start(1, 1, 65536, nullptr, body), cudaSuccess);
}
