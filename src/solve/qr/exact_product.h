/* Products with a general matrix that are summed in double-double, and rounded once. */
#pragma once

#include "backend/double_double.h"
#include "matrix/matrix.h"

typedef struct exact_product {
    const vesta_matrix *matrix; /* NULL until it is analyzed. */
    double_double_plan *plan;
    double_double *by_column, *by_row; /* in device memory */
} exact_product;

/* The matrix outlives it, and the arenas own all that it takes. */
VESTA_NODISCARD vesta_status exact_product_analyze(exact_product *self, const vesta_matrix *matrix,
                                                   arena *host, arena *structure);
VESTA_NODISCARD vesta_status exact_product_reserve(exact_product *self, arena *device);

/* y = A x */
VESTA_NODISCARD vesta_status exact_product_multiply(const exact_product *self, const double *x,
                                                    double *y);

/* y -= A' x */
VESTA_NODISCARD vesta_status exact_product_subtract_transposed(const exact_product *self,
                                                               const double *x, double *y);
