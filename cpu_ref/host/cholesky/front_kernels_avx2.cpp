/* The front kernels for AVX2 with FMA. This file alone is compiled for it. */
#ifdef __x86_64__
#include "front_kernels.hpp"

#include <immintrin.h>

namespace
{

struct avx2 {
    static constexpr int tile_columns = 4; /* 3 x 4 sums and their operands fill 16 registers. */
    static constexpr int64_t blas_from = 1 << 23;

    template <typename T>
    struct simd;
};

template <>
struct avx2::simd<double> {
    using vector = __m256d;
    using mask = __m256i;
    static constexpr int lanes = 4;

    static mask first(int count)
    {
        return _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), _mm256_setr_epi64x(0, 1, 2, 3));
    }
    static vector load(const double *from, mask used)
    {
        return _mm256_maskload_pd(from, used);
    }
    static vector load(const float *from, mask used)
    {
        const __m128 narrow = _mm_shuffle_ps(_mm_castsi128_ps(_mm256_castsi256_si128(used)),
                                             _mm_castsi128_ps(_mm256_extracti128_si256(used, 1)),
                                             _MM_SHUFFLE(2, 0, 2, 0));
        return _mm256_cvtps_pd(_mm_maskload_ps(from, _mm_castps_si128(narrow)));
    }
    static void store(double *to, vector value, mask used)
    {
        _mm256_maskstore_pd(to, used, value);
    }
    static double sum(vector value)
    {
        return (value[0] + value[2]) + (value[1] + value[3]);
    }
};

template <>
struct avx2::simd<float> {
    using vector = __m256;
    using mask = __m256i;
    static constexpr int lanes = 8;

    static mask first(int count)
    {
        return _mm256_cmpgt_epi32(_mm256_set1_epi32(count),
                                  _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    }
    static vector load(const float *from, mask used)
    {
        return _mm256_maskload_ps(from, used);
    }
    static void store(float *to, vector value, mask used)
    {
        _mm256_maskstore_ps(to, used, value);
    }
};

} // namespace

const front_kernels avx2_front_kernels[2] = {host::front_table<avx2, double>,
                                             host::front_table<avx2, float>};
#endif
