/**
 * Operators: the products and column operations that iterative methods are made of. Their arrays
 * are in device memory, and their work is queued on the context's stream. Sums are taken in a fixed
 * order, so they repeat bit for bit.
 */
#ifndef VESTA_OPERATOR_H
#define VESTA_OPERATOR_H

#include "vesta/view.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Stands for A: a general matrix, some of its column blocks, or a part of a view. It borrows that
 * object and works on its latest values. A's columns count from zero.
 */
typedef struct vesta_operator vesta_operator;

/** @retval VESTA_UNSUPPORTED  The matrix is symmetric. */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_create(vesta_matrix *matrix,
                                                             vesta_operator **op);

/** The same for `blocks` column blocks from `first_block` on, such as the E or the F of [E F]. */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_create_columns(vesta_matrix *matrix,
                                                                     int64_t first_block,
                                                                     int64_t blocks,
                                                                     vesta_operator **op);

/** The part keeps the column blocks that it has in the view's matrix. */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_create_crs(vesta_crs_view *view,
                                                                 vesta_part part,
                                                                 vesta_operator **op);
VESTA_API void vesta_operator_destroy(vesta_operator *op);

VESTA_API int64_t vesta_operator_rows(const vesta_operator *op);
VESTA_API int64_t vesta_operator_columns(const vesta_operator *op);

/** The length of the block diagonal: the sum of the squared sizes of the column blocks. */
VESTA_API int64_t vesta_operator_block_diagonal_count(const vesta_operator *op);

/**
 * y = a A x + b y. With b = 0, y is not read. x and y must not overlap.
 *
 * @retval VESTA_INVALID_STATE  The matrix has no values yet. So too for the calls below.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_multiply(vesta_operator *op, double a,
                                                               const double *x, double b,
                                                               double *y);

/** y = a A' x + b y, likewise. */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_multiply_transposed(vesta_operator *op,
                                                                          double a, const double *x,
                                                                          double b, double *y);

/** Writes the diagonal of A'A: [columns]. */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_squared_column_norms(vesta_operator *op,
                                                                           double *norms);

/**
 * Writes the diagonal block of A'A for each column block, as full squares one after another. The
 * first call allocates its workspace, and waits; no other call on an operator allocates.
 *
 * @retval VESTA_TOO_LARGE  A block has more than 46,340 columns.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_block_diagonal(vesta_operator *op,
                                                                     double *blocks);

/**
 * A = A diag(scales), in the values of the matrix or view. For a solver of the matrix, this counts
 * as setting them. No two cells may share a value.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_operator_scale_columns(vesta_operator *op,
                                                                    const double *scales);

#ifdef __cplusplus
}
#endif
#endif
