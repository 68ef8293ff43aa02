/* Sixteen columns, of a QR front or of the right-hand sides, in the registers of one warp. */
#pragma once

#include "instructions.cuh"
#include "launch.cuh"

#include <type_traits>

constexpr int GROUP = 8;
constexpr int HELD_COLUMNS = 2 * GROUP;

/*
 * Some groups of a strip's rows, held transposed as warp_multiply_add() holds its sums. In that
 * form they can also be its left operand, so a chain of products never leaves the registers.
 */
template <typename T, int Groups>
struct held_strip {
    T entries[Groups][4];

    __device__ static int lane()
    {
        return static_cast<int>(threadIdx.x % WARP);
    }
    __device__ static int row(int group, int entry)
    {
        return group * GROUP + lane() % 4 * 2 + entry % 2;
    }
    __device__ static int column(int entry)
    {
        return lane() / 4 + entry / 2 * GROUP;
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

    /* Calls visit(row, first, second) with this thread's two entries in each of its rows. */
    template <typename Visit>
    __device__ void for_rows(Visit visit)
    {
#pragma unroll
        for (int n = 0; n < 2 * Groups; n++)
            visit(row(n / 2, n), entries[n / 2][n % 2], entries[n / 2][n % 2 + 2]);
    }

    __device__ void add(const held_strip &other)
    {
#pragma unroll
        for (int n = 0; n < 4 * Groups; n++)
            entries[n / 4][n % 4] += other.entries[n / 4][n % 4];
    }

    /* Adds factor(i, k) times row k of `terms` to each row i. */
    template <int Depth, typename Factor>
    __device__ void add_product(Factor factor, const held_strip<T, Depth> &terms)
    {
        add_product(factor, terms, [](int) { return true; });
    }

    /* The same for the groups that are `wanted`, which is alike for the whole warp. */
    template <int Depth, typename Factor, typename Wanted>
    __device__ void add_product(Factor factor, const held_strip<T, Depth> &terms, Wanted wanted)
    {
#pragma unroll
        for (int step = 0; step < 2 * Depth; step++) {
            const T(&from)[4] = terms.entries[step / 2];
            if constexpr (std::is_same_v<T, double> && HAS_TENSOR_CORES) {
#pragma unroll
                for (int group = 0; group < Groups; group++)
                    if (wanted(group))
                        warp_multiply_add(entries[group], from[step % 2], from[step % 2 + 2],
                                          factor(group * GROUP + lane() / 4, row(step / 2, step)));
            } else {
#pragma unroll 1
                for (int holder = 0; holder < 4; holder++) {
                    const int k = step / 2 * GROUP + 2 * holder + step % 2;
                    const T first = __shfl_sync(ALL_LANES, from[step % 2], holder, 4);
                    const T second = __shfl_sync(ALL_LANES, from[step % 2 + 2], holder, 4);
#pragma unroll
                    for (int n = 0; n < 4 * Groups; n++)
                        if (wanted(n / 4))
                            entries[n / 4][n % 4] +=
                                factor(row(n / 4, n), k) * (n % 4 < 2 ? first : second);
                }
            }
        }
    }

    /*
     * Substitutes forward through one group. Of the triangle, lower(i, k) is an entry below the
     * diagonal and inverse(i) that of a pivot, both counted from the strip's first row. Four lanes
     * share a column, and each in turn solves its two rows and passes them on.
     */
    template <typename Lower, typename Inverse>
    __device__ void substitute(int group, Lower lower, Inverse inverse)
    {
        T(&own)[4] = entries[group];
        const int i = row(group, 0);
        const T inverses[2] = {inverse(i), inverse(i + 1)};
        const T link = lower(i + 1, i);
        const auto solved = [&](int entry) {
            const T first = own[entry & 2] * inverses[0];
            return entry % 2 == 0 ? first : (own[entry] - link * first) * inverses[1];
        };
#pragma unroll
        for (int holder = 0; holder < 3; holder++) {
            T known[4];
#pragma unroll
            for (int entry = 0; entry < 4; entry++)
                known[entry] = __shfl_sync(ALL_LANES, solved(entry), holder, 4);
#pragma unroll
            for (int n = 0; n < 8; n++) {
                const int entry = n % 4;
                const T factor = lower(i + entry % 2, group * GROUP + 2 * holder + n / 4);
                own[entry] -= (lane() % 4 > holder ? factor : 0) * known[(entry & 2) + n / 4];
            }
        }
#pragma unroll
        for (int entry = 3; entry >= 0; entry--)
            own[entry] = solved(entry);
    }

    /* Minus one group, as the terms of a product that is to be subtracted. */
    __device__ held_strip<T, 1> negated(int group) const
    {
        const T(&own)[4] = entries[group];
        return {{{-own[0], -own[1], -own[2], -own[3]}}};
    }
};
