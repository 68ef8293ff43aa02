/** Matrices: a structure that is fixed at creation, and FP64 values on the device that change. */
#ifndef VESTA_MATRIX_H
#define VESTA_MATRIX_H

#include "vesta/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Structure arrays are in host memory, count from zero, and are checked and copied at creation. */
typedef struct vesta_matrix vesta_matrix;

/** What the stored entries stand for. The other triangle may be stored too, and is never read. */
typedef int32_t vesta_symmetry;
enum {
    VESTA_GENERAL = 0, /**< Any shape: a solver finds the least-squares solution. */
    VESTA_SYMMETRIC_LOWER = 1,
    VESTA_SYMMETRIC_UPPER = 2
};

typedef int32_t vesta_order;
enum {
    VESTA_COLUMN_MAJOR = 0,
    VESTA_ROW_MAJOR = 1
};

/** Each column counts as a block of its own. */
typedef struct vesta_dense_layout {
    uint64_t struct_size;
    int64_t rows;
    int64_t columns;
    int64_t leading; /**< From one column, or row, to the next; 0 means no gap. */
    vesta_order order;
    vesta_symmetry symmetry;
} vesta_dense_layout;

/**
 * Rows and columns are cut into blocks of any sizes. A cell is the dense, row-major part where a
 * row block meets a column block. This is the layout of Ceres's BlockSparseMatrix.
 *
 * The cells of a row block come in any order, each column block at most once. A symmetric matrix
 * has the same row and column blocks, and stores its diagonal cells as full squares.
 */
typedef struct vesta_block_sparse_layout {
    uint64_t struct_size;
    int64_t row_blocks;
    int64_t column_blocks;
    const int32_t *row_block_sizes;    /**< [row_blocks] */
    const int32_t *column_block_sizes; /**< [column_blocks] */
    /** [row_blocks + 1] Row block r owns the cells from row_cells[r] up to row_cells[r + 1]. */
    const int64_t *row_cells;
    const int32_t *cell_columns; /**< [cells] The column block of each cell. */
    /** [cells] Where each cell starts among the values. NULL puts each right after the last. */
    const int64_t *cell_offsets;
    int64_t value_count; /**< The length of the value array; 0 ends it with the last cell. */
    vesta_symmetry symmetry;
    int32_t reserved; /**< Zero. */
} vesta_block_sparse_layout;

/**
 * CSR (VESTA_ROW_MAJOR) or CSC (VESTA_COLUMN_MAJOR). The entries of a row, or column, come in any
 * order, each index at most once. Each column counts as a block of its own.
 */
typedef struct vesta_compressed_layout {
    uint64_t struct_size;
    int64_t rows;
    int64_t columns;
    const void *starts;  /**< [rows + 1] for CSR, [columns + 1] for CSC */
    const void *indices; /**< [entries] */
    int32_t start_bits;  /**< 32 (the default) for int32_t starts, 64 for int64_t. */
    int32_t index_bits;  /**< The same for the indices. */
    vesta_order order;   /**< The default is CSR. */
    vesta_symmetry symmetry;
} vesta_compressed_layout;

VESTA_API void vesta_dense_layout_init(vesta_dense_layout *layout, size_t size);
VESTA_API void vesta_block_sparse_layout_init(vesta_block_sparse_layout *layout, size_t size);
VESTA_API void vesta_compressed_layout_init(vesta_compressed_layout *layout, size_t size);

/** @retval VESTA_INVALID_ARGUMENT  The message names the block, cell or entry that is wrong. */
VESTA_API VESTA_NODISCARD vesta_status vesta_matrix_create_dense(vesta_context *context,
                                                                 const vesta_dense_layout *layout,
                                                                 vesta_matrix **matrix);
VESTA_API VESTA_NODISCARD vesta_status vesta_matrix_create_block_sparse(
    vesta_context *context, const vesta_block_sparse_layout *layout, vesta_matrix **matrix);
VESTA_API VESTA_NODISCARD vesta_status vesta_matrix_create_compressed(
    vesta_context *context, const vesta_compressed_layout *layout, vesta_matrix **matrix);
VESTA_API void vesta_matrix_destroy(vesta_matrix *matrix);

VESTA_API int64_t vesta_matrix_rows(const vesta_matrix *matrix);
VESTA_API int64_t vesta_matrix_columns(const vesta_matrix *matrix);

/** The length of the value array, up to its last entry and with any gaps. */
VESTA_API int64_t vesta_matrix_value_count(const vesta_matrix *matrix);

/** Queues a copy of the whole value array. vesta_memory says when `values` may be reused. */
VESTA_API VESTA_NODISCARD vesta_status vesta_matrix_set_values(vesta_matrix *matrix,
                                                               const double *values,
                                                               vesta_memory memory);

/**
 * Gives the value array in device memory, so that work on the context's stream can write it with
 * no copy. It is zero if no values were set before, and lasts until the matrix is destroyed or
 * wraps another.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_matrix_values(vesta_matrix *matrix, double **values);

/**
 * Makes the caller's device array the value array, with no copy, and frees the matrix's own. The
 * caller keeps it alive until the matrix is destroyed or wraps another. Until then, whatever sets
 * the matrix's values writes there, as vesta_matrix_set_values() and vesta_minimize() do.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_matrix_wrap_values(vesta_matrix *matrix,
                                                                double *values);

#ifdef __cplusplus
}
#endif
#endif
