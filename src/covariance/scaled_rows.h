/*
 * A solver's matrix and damping in host memory, row by row, whatever its layout and back end.
 * Constant columns are left out, and a symmetric matrix has both triangles. The entries that a row
 * has in one column block follow one another, in order.
 */
#pragma once

#include "solve/method/method.h"

typedef struct scaled_rows {
    const vesta_matrix *matrix;
    int64_t *starts; /* [rows + 1] */
    int32_t *columns;
    double *values; /* Each times the scale of its column. */

    const double *given_shift; /* [columns] not scaled, or NULL */

    /*
     * [columns] Powers of two, which round nothing, that keep products in range; 0 for a column
     * that is left out. The other two arrays are those of H with its rows and its columns scaled by
     * these.
     */
    double *scales;
    double *shift;
    double *diagonal; /* The shift included. */
} scaled_rows;

/*
 * Waits. The damping is that of the last factorization, and the arena owns the result. Unless
 * `wanted` [blocks] is NULL, the columns of a block that has 0 there are left out too.
 */
VESTA_NODISCARD vesta_status scaled_rows_read(scaled_rows *self, const linear_method *method,
                                              const double *wanted, arena *host);
