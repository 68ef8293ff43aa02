/* Finding null vectors with a QR factor, and the columns that carry them. */
#pragma once

#include "backend/qr.h"
#include "solve/qr/exact_product.h"

typedef struct null_search {
    const vesta_matrix *matrix;
    backend *device;
    qr_factor *factor;
    double tolerance;
    double rounding; /* The epsilon of the factor's precision. */
    double gap; /* About R's least singular value over the tolerance; infinite if not estimated. */

    /* Zeros unless rows are stretched. The rounding of their long sums would hide a null vector. */
    int32_t longest_row;
    const exact_product *exact;

    /* Of the last try, in host memory. A search sets `deflated` for the carriers that it finds. */
    qr_findings findings;
    qr_advice *advice; /* [columns] */

    /* Since null_search_begin(), in host memory. Vectors are those of the matrix with unit columns.
     */
    int64_t found, capacity;
    int64_t *carriers; /* [capacity] */
    double *basis; /* [capacity, columns] Each is 1 at its carrier, and 0 at the earlier ones. */
    double *vector, *spare; /* [columns] */
    double size;            /* balanced_size() of the norms */
    uint64_t draws;

    /* In device memory. */
    double *by_column, *by_row;
} null_search;

/* Not so for a column that is constant or zero, or whose norm is yet to be measured. */
static inline bool null_search_has_length(const null_search *self, int64_t column)
{
    return self->findings.norms[column] > 0 && isfinite(self->findings.norms[column]);
}

VESTA_NODISCARD vesta_status null_search_analyze(null_search *self, const vesta_matrix *matrix,
                                                 qr_factor *factor, arena *host);
VESTA_NODISCARD vesta_status null_search_reserve(null_search *self, arena *device);

/* Forgets the vectors found so far. Due after new findings. */
void null_search_begin(null_search *self);

/* Adds null vectors of the columns that were kept, unless inverse iteration overflows. Waits. */
VESTA_NODISCARD vesta_status null_search_find_hidden(null_search *self, bool *overflowed);

/*
 * Adds null vectors in which a column that was kept far outweighs those that were dropped. Keeping
 * it in their place would make the basic solution as much longer, and less accurate. Waits.
 */
VESTA_NODISCARD vesta_status null_search_find_exchanges(null_search *self);

/* Leaves in `vector` a null vector that has this dependent column and no other. Waits. */
VESTA_NODISCARD vesta_status null_search_vector_of(const null_search *self, int64_t column);
