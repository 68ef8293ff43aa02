/*
 * Room on the device for CUDA itself. It loads a kernel at the first use, and after one failure for
 * lack of memory it answers "unknown error" until the process ends. So does cuSOLVER's start-up.
 * Neither is tried without room.
 */
#ifndef VESTA_GPU_RUNTIME_FREE_MEMORY_H
#define VESTA_GPU_RUNTIME_FREE_MEMORY_H

#include "device.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Before any call that names the kernel. Free after the first time; NULL stands for a new one. */
VESTA_NODISCARD vesta_status require_room_for_kernel(backend *self, const void *kernel);

/* Before making or using a vendor's handle. Free unless the context has allocated since. */
VESTA_NODISCARD vesta_status require_room_for_vendor(backend *self, bool is_new);

#ifdef __cplusplus
}
#endif
#endif
