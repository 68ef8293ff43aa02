/* Adding fronts to a QR plan, each made from sets of rows. */
#pragma once

#include "backend/qr_plan.h"

/* Consecutive rows of the matrix, or all the rows that leave a front, and the columns they use. */
typedef struct row_set {
    const int32_t *steps; /* [length] ascending; they last as long as the builder's scratch */
    int32_t length, rows;
    int32_t source; /* The front, or -1. */
    int32_t first;  /* row of the matrix, or slot */
} row_set;

/* The plan's arrays of unknown length grow in `scratch`. */
typedef struct front_builder {
    qr_plan *plan;
    arena *scratch;
    int32_t chunk_rows;
    int64_t front_capacity, chunk_capacity, step_capacity, place_capacity, destination_capacity;
    int32_t *marks; /* [steps] the union that last took each step */
    int32_t mark, union_size;
    int64_t *members; /* [steps] the steps of the present union */
    int32_t *places;  /* [steps] each step's column in the newest front */
    int32_t *cursors; /* [steps + 1] */
    bool *seated;     /* [steps] whether a row of the triangle is taken */
} front_builder;

/* The plan has its `step_count`, and its arrays that are as long as the matrix's rows or columns.
 */
VESTA_NODISCARD vesta_status front_builder_init(front_builder *self, qr_plan *plan,
                                                int32_t chunk_rows, arena *scratch);

/* Finds the columns that some sets use between them: `union_size` tells how many. */
void union_begin(front_builder *self);
void union_add(front_builder *self, const row_set *set);

/* `output` is what leaves the front: a set without columns for a root. It may be one of `sets`. */
VESTA_NODISCARD vesta_status front_builder_add(front_builder *self, const row_set *sets,
                                               int32_t count, int32_t first_pivot, int32_t pivots,
                                               row_set *output);

/* Moves the arrays that grew to `host`. */
VESTA_NODISCARD vesta_status front_builder_finish(front_builder *self, arena *host);
