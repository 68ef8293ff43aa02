/*
 * A CSR or CSC matrix again, in the blocks that were found in it. Methods work on this copy, with
 * the kernels for blocks, and gather its values anew for each factorization. To the caller each
 * column stays a block of its own.
 */
#pragma once

#include "matrix/matrix.h"
#include "vesta/solver.h"

/* Zeros are an empty one. Arrays are in host memory unless they say otherwise. */
typedef struct reblocking {
    vesta_matrix *matrix; /* NULL if no blocks were found. A method lends it the value array. */
    int32_t *sources;     /* [values] in device memory: what to gather them by. */

    /* All three are NULL if the columns keep their order. */
    int32_t *order;        /* [columns] The caller's column at each place. */
    int32_t *places;       /* [columns] The inverse. */
    int32_t *device_order; /* The first again, in device memory. */

    /* For each block; NULL where the options have none. */
    int32_t *groups;
    uint8_t *constant;
    int32_t *first_columns; /* For each block, in the caller's numbering. Only with groups. */
    int32_t *free_columns;  /* In device memory, as matrix_free_columns() has it. */

    arena host, structure;
} reblocking;

/* Of a CSR or CSC matrix. May stop part-way. */
VESTA_NODISCARD vesta_status reblocking_init(reblocking *self, const vesta_matrix *given,
                                             const vesta_solver_options *options, bool keeps_order);

/* In the matrix's context. */
void reblocking_release(reblocking *self);

/* Queues the gathering of the given matrix's values. */
VESTA_NODISCARD vesta_status reblocking_read_values(const reblocking *self,
                                                    const vesta_matrix *given);

/* These two take NULL too, for a matrix that is used as it was given. */
static inline int64_t reblocking_column_at(const reblocking *self, int64_t place)
{
    return self && self->order ? self->order[place] : place;
}

static inline int64_t reblocking_place_of(const reblocking *self, int64_t column)
{
    return self && self->places ? self->places[column] : column;
}
