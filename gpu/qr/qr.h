/* The factorizations behind qr_operations. */
#ifndef VESTA_GPU_QR_QR_H
#define VESTA_GPU_QR_QR_H

#include "backend/qr.h"

vesta_status cuda_create_algebra(backend *owner, int64_t rows, int64_t columns,
                                 dense_algebra **created);

#endif
