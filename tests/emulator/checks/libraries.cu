/* The twins of CUB, cuBLAS and cuSOLVER, against known answers. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cusolverDn.h>

#include "helpers.cuh"

Test(libraries, the_sort_is_stable_and_reads_only_its_bits)
{
    const DeviceArray<uint64_t> key_space(10);
    const DeviceArray<int> value_space(10);
    const uint64_t unsorted[5] = {0x1203, 0x2001, 0x0202, 0x1000, 0x0104};
    for (int i = 0; i < 5; ++i) {
        key_space.data[i] = unsorted[i];
        value_space.data[i] = i;
    }
    cub::DoubleBuffer<uint64_t> keys(key_space.data, key_space.data + 5);
    cub::DoubleBuffer<int> values(value_space.data, value_space.data + 5);
    size_t bytes = 0;
    CHECK_CUDA(cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, values, 5, 4, 12));
    const DeviceArray<char> workspace(bytes);
    CHECK_CUDA(cub::DeviceRadixSort::SortPairs(workspace.data, bytes, keys, values, 5, 4, 12));
    CHECK_CUDA(cudaDeviceSynchronize());
    const int order[5] = {1, 3, 4, 0, 2};
    for (int i = 0; i < 5; ++i)
        cr_expect(values.Current()[i] == order[i] && keys.Current()[i] == unsorted[order[i]]);
}

Test(libraries, the_scan_works_in_place)
{
    const DeviceArray<int64_t> counts(4);
    for (int i = 0; i < 4; ++i)
        counts.data[i] = i + 1;
    size_t bytes = 0;
    CHECK_CUDA(cub::DeviceScan::ExclusiveSum(nullptr, bytes, counts.data, 4));
    const DeviceArray<char> workspace(bytes);
    CHECK_CUDA(cub::DeviceScan::ExclusiveSum(workspace.data, bytes, counts.data, int64_t{4}));
    CHECK_CUDA(cudaDeviceSynchronize());
    cr_expect(counts.data[0] == 0 && counts.data[1] == 1 && counts.data[3] == 6);
}

Test(libraries, normal_equations_are_solved)
{
    /* A 3 x 2 matrix by columns, and its product with (1, 2). */
    const double input[9] = {1, 1, 1, 0, 1, 2, 1, 3, 5}, one = 1, zero = 0;
    const DeviceArray<double> a(9), gram(4), x(2);
    const DeviceArray<int> info(1);
    CHECK_CUDA(cudaMemcpyAsync(a.data, input, sizeof input, cudaMemcpyDefault, nullptr));
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    cublasHandle_t blas = nullptr;
    cusolverDnHandle_t solver = nullptr;
    size_t bytes = 0, host_bytes = 0;
    cr_assert(!cublasCreate(&blas) && !cusolverDnCreate(&solver));
    cr_assert(
        !cublasDsyrk_64(blas, lower, CUBLAS_OP_T, 2, 3, &one, a.data, 3, &zero, gram.data, 2));
    cr_assert(
        !cublasDgemv_64(blas, CUBLAS_OP_T, 3, 2, &one, a.data, 3, a.data + 6, 1, &zero, x.data, 1));
    cr_assert(!cusolverDnXpotrf_bufferSize(solver, nullptr, lower, 2, CUDA_R_64F, gram.data, 2,
                                           CUDA_R_64F, &bytes, &host_bytes));
    const DeviceArray<char> workspace(bytes);
    cr_assert(!cusolverDnXpotrf(solver, nullptr, lower, 2, CUDA_R_64F, gram.data, 2, CUDA_R_64F,
                                workspace.data, bytes, nullptr, 0, info.data));
    for (const cublasOperation_t operation : {CUBLAS_OP_N, CUBLAS_OP_T})
        cr_assert(!cublasDtrsv_64(blas, lower, operation, CUBLAS_DIAG_NON_UNIT, 2, gram.data, 2,
                                  x.data, 1));
    CHECK_CUDA(cudaDeviceSynchronize());
    cr_expect(*info.data == 0 && fabs(x.data[0] - 1) < 1e-14 && fabs(x.data[1] - 2) < 1e-14);
    cr_assert(!cublasDestroy(blas) && !cusolverDnDestroy(solver));
    cr_expect_eq(emulator_read_counters().live_handles, 0);
}
