/*
 * A general sparse matrix that is nearly full, such as one of a single wide block, as a dense one.
 * The kernels for blocks are made for small ones, and the BLAS is many times as fast on these.
 */
#pragma once

#include "matrix/matrix.h"

/* Zeros are an empty one. */
typedef struct dense_view {
    const vesta_matrix *sparse;
    vesta_matrix *matrix;
    /* In device memory. Both are NULL if the sparse matrix `lies_dense`, and needs no copy. */
    int32_t *sources; /* [rows, columns] what to gather the copy by */
    double *values;
} dense_view;

/* Whether a matrix is sparse, and large and full enough for a view. */
bool dense_view_pays(const vesta_matrix *matrix);

/* For a matrix where it pays, and which outlives it. May stop part-way. */
VESTA_NODISCARD vesta_status dense_view_init(dense_view *self, const vesta_matrix *sparse,
                                             arena *host, arena *structure);
VESTA_NODISCARD vesta_status dense_view_reserve(dense_view *self, arena *device);
void dense_view_release(dense_view *self);

/* Queues what gives the dense matrix the sparse one's present values. */
VESTA_NODISCARD vesta_status dense_view_read_values(const dense_view *self);
