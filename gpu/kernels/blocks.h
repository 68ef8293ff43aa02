/* The operators of a block-sparse matrix; see matrix_operations. */
#ifndef VESTA_GPU_KERNELS_BLOCKS_H
#define VESTA_GPU_KERNELS_BLOCKS_H

#include "backend/matrices.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct __attribute__((aligned(8))) index_pair {
    int32_t x, y;
} index_pair;

/* A cell as its column block sees it: all that a product needs, in one load. */
typedef struct __attribute__((aligned(16))) column_cell {
    int64_t offset;
    int32_t first_row, rows;
} column_cell;

/* A column whose sum is split among several slots, `stride` apart. */
typedef struct split_column {
    int64_t first_slot;
    int32_t column, stride, parts;
} split_column;

/*
 * A column block's cells are cut into short runs. A slot is one column of one run, and is summed by
 * one thread, so that three-cell points and million-cell cameras keep the device equally busy.
 * A symmetric matrix has only `cell_rows`.
 */
typedef struct column_index {
    int32_t *cell_rows;    /* [cells] the row block of each cell */
    int32_t *column_cells; /* [column_blocks + 1] the first of each block's `cells` */
    column_cell *cells;    /* [cells] by column block, then by row */
    int64_t slots;
    int64_t *first_slots; /* [column_blocks + 1] */
    int32_t *slot_blocks; /* [slots] */
    double *partials;     /* [slots] */
    int64_t split_count;
    split_column *splits;
} column_index;

/* Lists the row block of each cell. */
vesta_status block_cell_rows(backend *self, const block_pattern *pattern, arena *device,
                             int32_t **cell_rows);

vesta_status block_index_columns(backend *self, block_matrix *matrix, arena *host, arena *device);
vesta_status block_multiply(backend *self, const block_matrix *matrix, bool transposed, double a,
                            const double *x, double b, double *y);
vesta_status block_diagonal(backend *self, const block_matrix *matrix, double *diagonal);

#ifdef __cplusplus
}
#endif
#endif
