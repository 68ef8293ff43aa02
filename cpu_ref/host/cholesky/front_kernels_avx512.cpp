/* The front kernels for AVX-512. This file alone is compiled for it. */
#ifdef __x86_64__
#include "front_kernels.hpp"

#include <immintrin.h>

namespace
{

struct avx512 {
    static constexpr int tile_columns = 8; /* 3 x 8 sums and their operands fit 32 registers. */
    static constexpr int64_t blas_from = 1 << 23;

    template <typename T>
    struct simd;
};

template <>
struct avx512::simd<double> {
    using vector = __m512d;
    using mask = __mmask8;
    static constexpr int lanes = 8;

    static mask first(int count)
    {
        return static_cast<mask>((1U << count) - 1);
    }
    static vector load(const double *from, mask used)
    {
        return _mm512_maskz_loadu_pd(used, from);
    }
    static vector load(const float *from, mask used)
    {
        return _mm512_maskz_cvtps_pd(used, _mm256_maskz_loadu_ps(used, from));
    }
    static void store(double *to, vector value, mask used)
    {
        _mm512_mask_storeu_pd(to, used, value);
    }
    static double sum(vector value)
    {
        const __m256d half = _mm512_maskz_extractf64x4_pd(first(4), value, 0) +
                             _mm512_maskz_extractf64x4_pd(first(4), value, 1);
        return (half[0] + half[2]) + (half[1] + half[3]);
    }
};

template <>
struct avx512::simd<float> {
    using vector = __m512;
    using mask = __mmask16;
    static constexpr int lanes = 16;

    static mask first(int count)
    {
        return static_cast<mask>((1U << count) - 1);
    }
    static vector load(const float *from, mask used)
    {
        return _mm512_maskz_loadu_ps(used, from);
    }
    static void store(float *to, vector value, mask used)
    {
        _mm512_mask_storeu_ps(to, used, value);
    }
};

} // namespace

const front_kernels avx512_front_kernels[2] = {host::front_table<avx512, double>,
                                               host::front_table<avx512, float>};
#endif
