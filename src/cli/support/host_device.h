/* For mathematics that is written once, in the subset that C and CUDA C++ share. */
#ifndef VESTA_CLI_SUPPORT_HOST_DEVICE_H
#define VESTA_CLI_SUPPORT_HOST_DEVICE_H

/* Always inlined, so that the small arrays these functions pass each other stay in registers. */
#ifdef __CUDACC__
#define HOST_DEVICE static __host__ __device__ __forceinline__
#else
#define HOST_DEVICE static inline __attribute__((always_inline))
#endif

/* For a short loop whose index must become a constant. */
#ifdef __CUDA_ARCH__
#define UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__clang__)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 6")
#endif

#endif
