/*
 * A tile of a front in the registers of one block, and the strips of L that update it.
 *
 * A strip is STRIP columns of a tile of L, in shared memory. It is the unit of everything: of
 * loading, of factoring, and of the progress that blocks report to each other.
 */
#ifndef VESTA_GPU_KERNELS_TILE_CUH
#define VESTA_GPU_KERNELS_TILE_CUH

#include "kernels/tickets.cuh"

constexpr int STRIP = 16;
constexpr int TILE_STRIPS = TILE / STRIP;
constexpr int TILE_THREADS = TILE_STRIPS * WARP; /* A warp holds STRIP rows. */

template <typename T>
struct alignas(16) strip {
    /* The padding spreads a warp's tensor-core operands over all banks. */
    T columns[STRIP][TILE + 32 / sizeof(T)];

    /* Starts loading the `rows` x `count` entries at `source`; the rest becomes zero. */
    __device__ void load(const T *source, int64_t leading, int rows, int count)
    {
        constexpr int PIECE = 16 / sizeof(T);
        constexpr int PIECES = TILE / PIECE;
        const int row = static_cast<int>(threadIdx.x) % PIECES * PIECE;
#pragma unroll
        for (int pass = 0; pass < STRIP * PIECES / TILE_THREADS; pass++) {
            const int column = (static_cast<int>(threadIdx.x) + pass * TILE_THREADS) / PIECES;
            const bool present = row < rows && column < count;
            copy_start(&columns[column][row], present ? source + column * leading + row : source,
                       present);
        }
    }
};

/* Floats, each as a TF32 number and the rest. */
template <int Count>
struct tf32_halves {
    static constexpr unsigned LAST_PLACE = 1U << 13;
    float high[Count], low[Count];

    __device__ void round(int i, float value)
    {
        high[i] = __uint_as_float((__float_as_uint(value) + LAST_PLACE / 2) & ~(LAST_PLACE - 1));
        low[i] = value - high[i];
    }

    /* Cheaper, since tensor cores drop the last bits themselves, but biased: for one side only. */
    __device__ void cut(int i, float value)
    {
        high[i] = value;
        low[i] = value - __uint_as_float(__float_as_uint(value) & ~(LAST_PLACE - 1));
    }
};

/*
 * Held negated, so that subtracting a product is the tensor cores' plain multiply-add. Each thread
 * has 4 entries of each group of 8 columns, laid out as warp_multiply_add() wants them.
 */
template <typename T>
struct negated_tile {
    static constexpr int GROUP = 8;
    static constexpr int GROUPS = TILE / GROUP;
    T entries[GROUPS][4];

    __device__ static int warp()
    {
        return static_cast<int>(threadIdx.x) / WARP;
    }
    __device__ static int row(int entry)
    {
        return warp() * STRIP + static_cast<int>(threadIdx.x) % WARP / 4 + entry / 2 * 8;
    }
    __device__ static int column(int group, int entry)
    {
        return group * GROUP + static_cast<int>(threadIdx.x) % 4 * 2 + entry % 2;
    }

    /* Calls visit(row, column, entry) for each of this thread's entries. */
    template <typename Visit>
    __device__ void for_entries(Visit visit)
    {
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
#pragma unroll
            for (int entry = 0; entry < 4; entry++)
                visit(row(entry), column(group, entry), entries[group][entry]);
    }

    /* Subtracts a b' from the groups that are `wanted`, which is the same for a whole warp. */
    template <typename Wanted>
    __device__ void subtract(const strip<T> &a, const strip<T> &b, Wanted wanted)
    {
        if constexpr (HAS_TENSOR_CORES) {
            subtract_on_tensor_cores(a, b, wanted);
        } else {
#pragma unroll 4
            for (int k = 0; k < STRIP; k++)
#pragma unroll
                for (int group = 0; group < GROUPS; group++)
#pragma unroll
                    for (int entry = 0; entry < 4; entry++)
                        if (wanted(group))
                            entries[group][entry] +=
                                a.columns[k][row(entry)] * b.columns[k][column(group, entry)];
        }
    }

    template <typename Wanted>
    __device__ void subtract_on_tensor_cores(const strip<double> &a, const strip<double> &b,
                                             Wanted wanted)
    {
        const int lane = static_cast<int>(threadIdx.x) % WARP;
#pragma unroll
        for (int first = 0; first < STRIP; first += 4) {
            const int k = first + lane % 4;
            const double top = a.columns[k][row(0)];
            const double bottom = a.columns[k][row(2)];
#pragma unroll
            for (int group = 0; group < GROUPS; group++)
                if (wanted(group))
                    warp_multiply_add(entries[group], top, bottom,
                                      b.columns[k][group * GROUP + lane / 4]);
        }
    }

    /*
     * Three TF32 products of the operands' halves have FP32's accuracy. Tensor cores truncate their
     * sums, so each strip's product is added to the tile outside them.
     */
    template <typename Wanted>
    __device__ void subtract_on_tensor_cores(const strip<float> &a, const strip<float> &b,
                                             Wanted wanted)
    {
        constexpr int DEPTH = 8;
        const int lane = static_cast<int>(threadIdx.x) % WARP;
        tf32_halves<4> left[STRIP / DEPTH];
#pragma unroll
        for (int i = 0; i < STRIP / 2; i++)
            left[i / 4].round(i % 4, a.columns[i / 2 * 4 + lane % 4][row(i % 2 * 2)]);
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            if (!wanted(group))
                continue;
            float product[4] = {};
#pragma unroll
            for (int step = 0; step < STRIP / DEPTH; step++) {
                tf32_halves<2> right;
#pragma unroll
                for (int i = 0; i < 2; i++)
                    right.cut(i,
                              b.columns[step * DEPTH + i * 4 + lane % 4][group * GROUP + lane / 4]);
                warp_multiply_add(product, left[step].low, right.high);
                warp_multiply_add(product, left[step].high, right.low);
                warp_multiply_add(product, left[step].high, right.high);
            }
#pragma unroll
            for (int entry = 0; entry < 4; entry++)
                entries[group][entry] += product[entry];
        }
    }

    /* Writes one strip of the tile itself to shared memory. */
    __device__ void spill(int index, strip<T> &to) const
    {
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
            if (group * GROUP / STRIP == index)
#pragma unroll
                for (int entry = 0; entry < 4; entry++)
                    to.columns[column(group, entry) % STRIP][row(entry)] = -entries[group][entry];
    }
};

/*
 * Factors the first `count` columns of a strip of a diagonal tile, a row to a lane. Lanes below
 * STRIP hold the strip's square on the diagonal, so each warp factors its own copy of that and
 * needs no barrier. Returns the first column whose pivot is bad, or STRIP.
 */
template <typename T>
__device__ inline int factor_rows(T (&row)[STRIP], int count)
{
    const int lane = static_cast<int>(threadIdx.x) % WARP;
    int bad = STRIP;
    T next_pivot = row[0];
#pragma unroll
    for (int j = 0; j < STRIP; j++) {
        if (j >= count)
            break;
        const T pivot = __shfl_sync(ALL_LANES, next_pivot, j);
        bad = is_good_pivot(pivot) ? bad : min(bad, j);
        const T inverse = rsqrt(pivot);
        const T entry = row[j] * inverse;
        row[j] = lane > j ? entry : lane == j ? inverse : 0;
        /* The lane with the next pivot has all it needs, which takes a shuffle off the chain. */
        if (j + 1 < STRIP)
            next_pivot = row[j + 1] - entry * entry;
#pragma unroll
        for (int k = j + 1; k < STRIP; k++)
            row[k] -= entry * __shfl_sync(ALL_LANES, entry, k);
    }
    return bad;
}

/* row = row inverse(L'), for the square of a strip that starts at row `top`. */
template <typename T>
__device__ inline void solve_row(T (&row)[STRIP], const strip<T> &factor, int top)
{
#pragma unroll
    for (int j = 0; j < STRIP; j++) {
        row[j] *= factor.columns[j][top + j];
#pragma unroll
        for (int k = j + 1; k < STRIP; k++)
            row[k] -= row[j] * factor.columns[j][top + k];
    }
}

#endif
