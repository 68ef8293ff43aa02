/* From entries in any order to the forms of a market_matrix. */
#ifndef VESTA_CLI_FORMATS_TRIPLETS_H
#define VESTA_CLI_FORMATS_TRIPLETS_H

#include "formats/matrix_market.h"

typedef struct triplets {
    int64_t count;
    int32_t *rows;    /* [count] */
    int32_t *columns; /* [count] */
    double *values;   /* [count] */
} triplets;

/* Makes room for `capacity` entries. Release `self` after a failure too. */
VESTA_NODISCARD vesta_status triplets_create(int64_t capacity, triplets *self);
void triplets_release(triplets *self);

static inline void triplets_add(triplets *self, int64_t row, int64_t column, double value)
{
    const int64_t place = self->count++;
    self->rows[place] = (int32_t)row;
    self->columns[place] = (int32_t)column;
    self->values[place] = value;
}

/*
 * Gives `matrix`, whose size is set, its CSR arrays, and sums duplicates in the order given.
 * Afterwards `self` can only be released.
 */
VESTA_NODISCARD vesta_status triplets_compress(triplets *self, market_matrix *matrix);

/* Turns CSR into a dense matrix. */
VESTA_NODISCARD vesta_status market_matrix_make_dense(market_matrix *matrix);

/* Marks a matrix as symmetric if it equals its transpose; CSR then drops its upper triangle. */
void market_matrix_recognize_symmetry(market_matrix *matrix);

/* The reverse: makes a symmetric matrix a general one, with both triangles. */
VESTA_NODISCARD vesta_status market_matrix_make_general(market_matrix *matrix);

#endif
