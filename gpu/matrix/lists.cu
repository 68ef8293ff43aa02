/* The scans and sorts of lists.cuh, mostly by CUB. */
#include "lists.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

/*
 * CUB's calls are made twice: with no workspace, to ask for its size, and then with it. One that
 * has `fixed_kernels` uses the same ones for every size.
 */
template <typename Call>
static vesta_status with_workspace(backend *device, const char *name, bool fixed_kernels, Call call)
{
    scratch_arena scratch(device);
    size_t bytes = 0;
    char *workspace = nullptr;
    VESTA_TRY(require_memory_for_kernel(device, fixed_kernels ? name : nullptr));
    (void)cudaGetLastError(); /* CUB would report an earlier error as its own. */
    VESTA_TRY(cuda_check(call(workspace, bytes), name));
    VESTA_TRY(ARENA_ARRAY(&scratch, workspace, static_cast<int64_t>(bytes)));
    return cuda_check(call(workspace, bytes), name);
}

constexpr int SCAN_THREADS = 1024;
constexpr int SCAN_RUN = 8; /* A thread's numbers. With more, CUB's launches take less time. */

/* One block, in which each thread owns a run of the numbers. Also writes the last sum to `total`.
 */
__global__ static void __launch_bounds__(SCAN_THREADS)
    scan_kernel(int64_t count, int64_t *numbers, int64_t *total)
{
    __shared__ int64_t run_sums[SCAN_THREADS];
    __shared__ int64_t warp_sums[SCAN_THREADS / WARP];
    const int thread = static_cast<int>(threadIdx.x);
    const int64_t first = int64_t{thread} * SCAN_RUN;
    int64_t before[SCAN_RUN + 1] = {};
#pragma unroll
    for (int i = 0; i < SCAN_RUN; i++)
        before[i + 1] = before[i] + (first + i < count ? numbers[first + i] : 0);
    run_sums[thread] = before[SCAN_RUN];
    __syncthreads();
    int64_t sum = 0;
    for (int other = thread - thread % WARP; other < thread; other++)
        sum += run_sums[other];
    if (thread % WARP == WARP - 1)
        warp_sums[thread / WARP] = sum + before[SCAN_RUN];
    __syncthreads();
    for (int warp = 0; warp < thread / WARP; warp++)
        sum += warp_sums[warp];
#pragma unroll
    for (int i = 0; i < SCAN_RUN; i++)
        if (first + i <= count)
            numbers[first + i] = sum + before[i];
    if (thread == static_cast<int>(blockDim.x) - 1)
        *total = sum + before[SCAN_RUN];
}

/* An analysis makes some twenty scans, and on a small problem waits mostly for their launches. */
static vesta_status scan_in_one_launch(backend *device, int64_t count, item_starts *result)
{
    int64_t *total = &cuda_of(device)->mailbox->list_length;
    const auto threads = static_cast<int>(divide_up(count + 1, SCAN_RUN));
    VESTA_TRY(launch(device, {1, threads}, scan_kernel, count, result->starts, total));
    CUDA_TRY(cudaStreamSynchronize, cuda_of(device)->main);
    result->total = *total;
    return VESTA_OK;
}

vesta_status scan_counts(backend *device, int64_t count, item_starts *result)
{
    if (count < int64_t{SCAN_THREADS} * SCAN_RUN && cuda_of(device)->mailbox)
        return scan_in_one_launch(device, count, result);
    /* An older CUB narrows the count to an int without a word. */
    if (CUDART_VERSION < 12090 && count > MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "a list of %" PRId64 " entries needs a build with CUDA 12.9 or later",
                          count);
    int64_t *starts = result->starts;
    VESTA_TRY(with_workspace(device, "cub::DeviceScan", true, [&](void *workspace, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, starts, starts, count + 1,
                                             cuda_of(device)->main);
    }));
    return device->runtime->fetch(device, &result->total, starts + count, sizeof result->total);
}

vesta_status keyed_pairs_create(arena *memory, int64_t count, keyed_pairs *list)
{
    list->count = count;
    VESTA_TRY(ARENA_ARRAY(memory, list->keys, count));
    return ARENA_ARRAY(memory, list->pairs, count);
}

vesta_status sort_by_key(backend *device, uint64_t key_limit, keyed_pairs list)
{
    if (list.count < 2 || key_limit < 2)
        return VESTA_OK;
    const int bits = 64 - __builtin_clzll(key_limit - 1);
    scratch_arena scratch(device);
    keyed_pairs spare;
    VESTA_TRY(keyed_pairs_create(&scratch, list.count, &spare));
    cub::DoubleBuffer<uint64_t> keys(list.keys, spare.keys);
    cub::DoubleBuffer<index_pair> pairs(list.pairs, spare.pairs);
    VESTA_TRY(
        with_workspace(device, "cub::DeviceRadixSort", false, [&](void *workspace, size_t &bytes) {
            return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, pairs, list.count, 0,
                                                   bits, cuda_of(device)->main);
        }));
    if (keys.Current() == list.keys)
        return VESTA_OK;
    return for_each(device, list.count, [=] __device__(int64_t i) {
        list.keys[i] = spare.keys[i];
        list.pairs[i] = spare.pairs[i];
    });
}

vesta_status find_key_starts(backend *device, keyed_pairs list, int32_t last_key, int32_t *starts)
{
    return for_each(device, last_key + 1, [=] __device__(int64_t key) {
        starts[key] = static_cast<int32_t>(
            count_below(list.count, key, [&](int64_t i) { return list.keys[i]; }));
    });
}

vesta_status find_runs(backend *device, arena *memory, keyed_pairs list, key_runs *runs)
{
    scratch_arena scratch(device);
    item_starts heads;
    VESTA_TRY(lay_out(device, &scratch, list.count, &heads, [=] __device__(int64_t i) {
        return i == 0 || list.keys[i] != list.keys[i - 1];
    }));
    runs->count = heads.total;
    if (runs->count > MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "the matrix to factor has %" PRId64 " cells, more than the limit of %d",
                          runs->count, MAX_INDEX);
    VESTA_TRY(ARENA_ARRAY(memory, runs->starts, runs->count + 1));
    int64_t *starts = runs->starts;
    return for_each(device, list.count + 1, [=] __device__(int64_t i) {
        if (i == list.count || heads.starts[i + 1] > heads.starts[i])
            starts[heads.starts[i]] = i;
    });
}
