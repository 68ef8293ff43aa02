/* Block-sparse matrices on the CPU. */
#pragma once

#include "host/runtime/host.h"

BEGIN_C_LINKAGE

/* The offset is repeated here because a walk down a column would miss the cache to look it up. */
typedef struct host_column_cell {
    int64_t offset;
    int32_t row_block;
    int32_t cell;
} host_column_cell;

typedef struct host_column_index {
    int32_t *starts;         /* [column_blocks + 1] */
    host_column_cell *cells; /* [cells] by ascending row in each column block */
} host_column_index;

static inline const host_column_index *host_index_of(const block_matrix *matrix)
{
    return (const host_column_index *)matrix->index;
}

vesta_status host_index_columns(backend *self, block_matrix *matrix, arena *host, arena *device);

vesta_status host_block_multiply(backend *self, const block_matrix *matrix, bool transposed,
                                 double a, const double *x, double b, double *y);

/* The diagonal of J'J. */
void host_column_norms(backend *self, const block_matrix *matrix, double *squares);

vesta_status host_plan_gram(backend *self, const block_matrix *matrix, arena *host, arena *device,
                            gram_plan **plan);
vesta_status host_block_gram(backend *self, const block_matrix *matrix, const gram_plan *plan,
                             double *squares);
vesta_status host_block_scale(backend *self, const block_matrix *matrix, const double *scales);

END_C_LINKAGE
