/* For mathematics that is written once, in the subset that C and CUDA C++ share. */
#ifndef VESTA_CLI_SUPPORT_HOST_DEVICE_H
#define VESTA_CLI_SUPPORT_HOST_DEVICE_H

/* Always inlined, so that the small arrays these functions pass each other stay in registers. */
#ifdef __CUDACC__
#define HOST_DEVICE static __host__ __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#else
#define HOST_DEVICE static inline __attribute__((always_inline))
#define UNROLLED
#endif

#endif
