#pragma once

#include <float.h>
#include <math.h>
#include <stdint.h>

/* A formula that the host and the device share. */
#ifdef __CUDACC__
#define SHARED_FORMULA static inline __host__ __device__
#else
#define SHARED_FORMULA static inline
#endif

/* One that is always inlined, so that the small arrays it is passed stay in registers. */
#define INLINED_FORMULA SHARED_FORMULA __attribute__((always_inline))

/* For a short loop whose index must become a constant. */
#ifdef __CUDA_ARCH__
#define UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__clang__)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 6")
#endif
