/* cuBLAS, cuSOLVER and cuSPARSE: their handles and their statuses. */
#pragma once

#include "device.h"

/* Makes the handle on first use, bound to the main stream. */
vesta_status vendor_handle(backend *self, vesta_vendor_library library, void **handle);
void vendor_destroy_handles(cuda_backend *self);

vesta_status vendor_check(vesta_vendor_library library, int code, const char *call);

#define CUBLAS_CALL(function, ...)                                                                 \
    vendor_check(VESTA_VENDOR_CUBLAS, (int)function(__VA_ARGS__), #function)
#define CUSOLVER_CALL(function, ...)                                                               \
    vendor_check(VESTA_VENDOR_CUSOLVER, (int)function(__VA_ARGS__), #function)
#define CUSPARSE_CALL(function, ...)                                                               \
    vendor_check(VESTA_VENDOR_CUSPARSE, (int)function(__VA_ARGS__), #function)
