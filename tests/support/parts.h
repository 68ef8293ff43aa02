/* For tests of views and operators: ranges of a sample's column blocks, as dense copies. */
#pragma once

#include "sample.h"
#include "vesta/view.h"

typedef struct dense_part {
    int64_t rows, columns, blocks;
    const int32_t *block_sizes;
    double *values; /* Row-major. */
    bool *stored;
} dense_part;

dense_part *dense_copy(const sample *matrix, int64_t first_block, int64_t blocks);

/*
 * Blocks of 1 to 10 rows and columns, with the cells in no order. Some row blocks are empty, some
 * have only the first column block, and some only the last.
 */
sample *ragged_sample(int32_t row_blocks, int32_t column_blocks);

vesta_matrix *matrix_without_values(vesta_context *context, const sample *matrix);

/* The view holds the matrix's values. */
vesta_crs_view *view_of_matrix(vesta_matrix *matrix, int64_t split_block);
vesta_crs_arrays part_arrays(const vesta_crs_view *view, vesta_part part);
