/* The front kernels for any processor: vectors of one lane, and BLAS for all but tiny tiles. */
#include "front_kernels.hpp"

namespace
{

struct portable {
    static constexpr int tile_columns = 4;
    static constexpr int64_t blas_from = 1 << 10;

    template <typename T>
    struct simd {
        using vector = T;
        using mask = bool;
        static constexpr int lanes = 1;

        static mask first(int /*count*/)
        {
            return true;
        }
        template <typename Stored>
        static vector load(const Stored *from, mask /*used*/)
        {
            return *from;
        }
        static void store(T *to, vector value, mask /*used*/)
        {
            *to = value;
        }
        static T sum(vector value)
        {
            return value;
        }
    };
};

} // namespace

const front_kernels portable_front_kernels[2] = {host::front_table<portable, double>,
                                                 host::front_table<portable, float>};

const front_kernels *choose_front_kernels(vesta_precision precision)
{
    const front_kernels *tables = portable_front_kernels;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        tables = avx2_front_kernels;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl"))
        tables = avx512_front_kernels;
#endif
    return &tables[precision == VESTA_PRECISION_SINGLE ? 1 : 0];
}
