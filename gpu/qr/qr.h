/* The factorizations behind qr_operations. */
#pragma once

#include "backend/qr.h"

vesta_status cuda_create_algebra(backend *owner, int64_t rows, int64_t columns,
                                 dense_algebra **created);
