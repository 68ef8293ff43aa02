/** CRS views: a sparse matrix as scalar CSR in device memory, for cuSPARSE and its like. */
#ifndef VESTA_VIEW_H
#define VESTA_VIEW_H

#include "vesta/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A view takes its structure from a matrix, which it borrows, and has values of its own. The
 * matrix needs none, so a Jacobian is on the device only once.
 */
typedef struct vesta_crs_view vesta_crs_view;

/** A view is whole, or else partitioned at a column block into [E F]. Either part may be empty. */
typedef int32_t vesta_part;
enum {
    VESTA_PART_WHOLE = 0,
    VESTA_PART_E = 1, /**< The column blocks before the split. In Ceres, the points. */
    VESTA_PART_F = 2  /**< The others, with their columns counted from zero. */
};

typedef struct vesta_crs_view_options {
    uint64_t struct_size;
    int64_t split_block; /**< The first column block of F. The default, -1, makes a whole view. */
    /** How many host values are permuted at a time: at most 2^20, and 0 for that many. */
    int64_t chunk_values;
    int32_t index_bits; /**< 32 or 64. The default, 0, takes 32 for each part where they fit. */
    int32_t reserved;   /**< Zero. */
} vesta_crs_view_options;

/**
 * One part of a view. The arrays are in device memory and stay where they are until the view is
 * destroyed. Indices count from zero and ascend within a row.
 */
typedef struct vesta_crs_arrays {
    uint64_t struct_size;
    int64_t rows;
    int64_t columns;
    int64_t entries;
    const void *row_starts;     /**< [rows + 1] */
    const void *column_indices; /**< [entries] */
    double *values;             /**< [entries] Zero until some are set. */
    int32_t index_bits;         /**< 32 if both index arrays are of int32_t, 64 for int64_t. */
    int32_t straight_copy;      /**< 1 if setting the values copies them with no permutation. */
} vesta_crs_arrays;

VESTA_API void vesta_crs_view_options_init(vesta_crs_view_options *options, size_t size);
VESTA_API void vesta_crs_arrays_init(vesta_crs_arrays *arrays, size_t size);

/**
 * Builds the structure on the device, and takes all the device memory that the view will need.
 *
 * @retval VESTA_UNSUPPORTED  The matrix is dense or symmetric.
 * @retval VESTA_TOO_LARGE    32-bit indices were asked for and do not fit.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_crs_view_create(const vesta_matrix *matrix,
                                                             const vesta_crs_view_options *options,
                                                             vesta_crs_view **view);
VESTA_API void vesta_crs_view_destroy(vesta_crs_view *view);

/**
 * Queues a refresh of every part from an array in the matrix's layout: one that
 * vesta_matrix_set_values() takes, or that vesta_matrix_values() gives. The matrix is left as it
 * is. vesta_memory says when `values` may be reused.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_crs_view_set_values(vesta_crs_view *view,
                                                                 const double *values,
                                                                 vesta_memory memory);

/** Work that uses the arrays goes on the context's stream, or waits for it. */
VESTA_API VESTA_NODISCARD vesta_status vesta_crs_view_get_arrays(const vesta_crs_view *view,
                                                                 vesta_part part,
                                                                 vesta_crs_arrays *arrays);

#ifdef __cplusplus
}
#endif
#endif
