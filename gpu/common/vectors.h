#ifndef VESTA_GPU_COMMON_VECTORS_H
#define VESTA_GPU_COMMON_VECTORS_H

#include "backend/vectors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* VESTA_NO_DEVICE if this build has no code that the device can run. */
vesta_status check_kernels_load(backend *self);

#ifdef __cplusplus
}
#endif
#endif
