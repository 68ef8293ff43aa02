/* The operators of a block-sparse matrix; see matrix_operations. */
#pragma once

#include "backend/matrices.h"

BEGIN_C_LINKAGE

typedef struct __attribute__((aligned(8))) index_pair {
    int32_t x, y;
} index_pair;

/* A cell as its column block sees it: all that a product needs, in one load. */
typedef struct __attribute__((aligned(16))) column_cell {
    int64_t offset;
    int32_t first_row, rows;
} column_cell;

/* The cells of each column block, as the sums down the columns read them. */
typedef struct column_lists {
    int32_t blocks, count;
    int32_t height; /* Of every cell, or 0 if they differ. */
    bool strided;   /* A cell's `rows` holds instead how far apart its rows are among the values. */
    int32_t *column_starts; /* [blocks + 1] */
    int32_t *column_cells;  /* [blocks + 1] the first of each block's `cells` */
    column_cell *cells;     /* [count] by ascending row in each block */
} column_lists;

/* Some cells of a long column block, over which one warp takes up to 32 of the block's sums. */
typedef struct __attribute__((aligned(16))) column_run {
    int64_t target; /* Where the block's sums start, in the result or among the partials. */
    int32_t first_cell, cells;
    int32_t width, first_sum;
    bool is_partial;
} column_run;

/* A sum that several runs share. Their partials are `stride` apart. */
typedef struct split_sum {
    int64_t target, first_partial;
    int32_t stride, parts;
} split_sum;

/*
 * Who takes the sums over the cells of each column block: one for each column, or for each pair of
 * columns. In a short block one thread takes each sum, and a long one is cut into runs, so that
 * three-cell points and million-cell cameras keep the device equally busy.
 */
typedef struct column_sums {
    column_lists lists;
    int64_t count;
    int64_t *starts; /* [lists.blocks + 1] the first sum of each block */
    int32_t *blocks; /* [count] the block of each sum */
    int64_t run_count;
    column_run *runs; /* by their first rows */
    double *partials;
    int64_t split_count;
    split_sum *splits;
} column_sums;

/* A symmetric matrix has only `cell_rows`. */
typedef struct column_index {
    int32_t *cell_rows;    /* [cells] the row block of each cell */
    int32_t *column_cells; /* [column_blocks + 1] the first of each block's `cells` */
    column_cell *cells;    /* [cells] by column block, then by row */
    column_sums sums;      /* one for each column */
    bool entries_in_order; /* As in CSR, cell k is value k: a product need not read offsets. */
} column_index;

struct gram_plan {
    column_sums sums;
};

/* Lists the row block of each cell. */
vesta_status block_cell_rows(backend *self, const block_pattern *pattern, arena *device,
                             int32_t **cell_rows);

/* Lists each cell with its row block, by column block; `starts` is [column_blocks + 1]. */
vesta_status block_sort_cells(backend *self, const block_pattern *pattern, const int32_t *cell_rows,
                              int32_t *starts, index_pair *cells);

/* Makes fewer and larger cells of cells of one row, where the pattern has hidden blocks. */
vesta_status block_join_cells(backend *self, arena *device, column_lists *lists);

vesta_status block_index_columns(backend *self, block_matrix *matrix, arena *host, arena *device);
vesta_status block_multiply(backend *self, const block_matrix *matrix, bool transposed, double a,
                            const double *x, double b, double *y);
vesta_status block_multiply_panel(backend *self, const block_matrix *matrix, bool transposed,
                                  double a, vector_panel x, double b, vector_panel y);
vesta_status block_diagonal(backend *self, const block_matrix *matrix, double *diagonal);
vesta_status block_scale(backend *self, const block_matrix *matrix, const double *scales);

/* y = a A' x + b y, and the diagonal of J'J. */
vesta_status block_column_products(backend *self, const block_matrix *matrix, double a,
                                   const double *x, double b, double *y);
vesta_status block_column_norms(backend *self, const block_matrix *matrix, double *norms);

vesta_status block_plan_gram(backend *self, const block_matrix *matrix, arena *host, arena *device,
                             gram_plan **plan);
vesta_status block_gram(backend *self, const block_matrix *matrix, const gram_plan *plan,
                        double *squares);

END_C_LINKAGE
