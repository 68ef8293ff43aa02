#ifndef VESTA_BASE_FORMULA_H
#define VESTA_BASE_FORMULA_H

/* A formula that the host and the device share. */
#ifdef __CUDACC__
#define SHARED_FORMULA static inline __host__ __device__
#else
#define SHARED_FORMULA static inline
#endif

#endif
