/* A sparse matrix as a list of its entries, in any order. */
#pragma once

#include "support/status.h"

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

/* Sorts the entries of a `rows` x `columns` matrix by row, then column. Equals keep their order. */
VESTA_NODISCARD vesta_status triplets_sort(triplets *self, int64_t rows, int64_t columns);
