/* A strip of a QR front in the registers of one warp. */
#pragma once

#include "qr_tasks.cuh"

#include <type_traits>

constexpr int GROUP = 8;
constexpr int ROW_GROUPS = DEVICE_CHUNK_ROWS / GROUP;
constexpr int STRIP_GROUPS = QR_STRIP / GROUP;

/*
 * Some groups of a strip's rows, held transposed as warp_multiply_add() holds its sums. In that
 * form they can also be its left operand, so a chain of products never leaves the registers.
 */
template <typename T, int Groups>
struct held_strip {
    T entries[Groups][4];

    __device__ static int row(int group, int entry)
    {
        return group * GROUP + lane_index() % 4 * 2 + entry % 2;
    }
    __device__ static int column(int entry)
    {
        return lane_index() / 4 + entry / 2 * GROUP;
    }

    /* Calls visit(row, column, entry) for each of this thread's entries. */
    template <typename Visit>
    __device__ void for_entries(Visit visit)
    {
#pragma unroll
        for (int group = 0; group < Groups; group++)
#pragma unroll
            for (int entry = 0; entry < 4; entry++)
                visit(row(group, entry), column(entry), entries[group][entry]);
    }

    /* Adds factor(i, k) times row k of `terms` to each row i. */
    template <int Depth, typename Factor>
    __device__ void add_product(Factor factor, const held_strip<T, Depth> &terms)
    {
#pragma unroll
        for (int step = 0; step < 2 * Depth; step++) {
            const T(&from)[4] = terms.entries[step / 2];
            if constexpr (std::is_same_v<T, double> && HAS_TENSOR_CORES) {
#pragma unroll
                for (int group = 0; group < Groups; group++)
                    warp_multiply_add(
                        entries[group], from[step % 2], from[step % 2 + 2],
                        factor(group * GROUP + lane_index() / 4, row(step / 2, step)));
            } else {
#pragma unroll 1
                for (int holder = 0; holder < 4; holder++) {
                    const int k = step / 2 * GROUP + 2 * holder + step % 2;
                    const T first = __shfl_sync(ALL_LANES, from[step % 2], holder, 4);
                    const T second = __shfl_sync(ALL_LANES, from[step % 2 + 2], holder, 4);
#pragma unroll
                    for (int n = 0; n < 4 * Groups; n++)
                        entries[n / 4][n % 4] +=
                            factor(row(n / 4, n), k) * (n % 4 < 2 ? first : second);
                }
            }
        }
    }
};
