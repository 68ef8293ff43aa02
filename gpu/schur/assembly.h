/*
 * S of backend/schur.h. Each cell of its lower triangle is the sum of a sorted list of terms. A
 * long list is cut into segments, whose partial sums are then added in order.
 */
#pragma once

#include "elimination.h"
#include "gpu/matrix/blocks.h"

BEGIN_C_LINKAGE

enum {
    PATCH = 3 /* One thread sums a square this wide: it divides the common block sizes. */
};

/*
 * Every array is in device memory. A term (x, y) is one of:
 *
 *   y < 0                       nothing; it keeps a diagonal cell that has no other term
 *   x < 0                       minus the product of cells ~x and y of G
 *   x >= 0, general matrix      the product of its cells x and y
 *   x >= 0, symmetric matrix    its cell x, transposed if y is 1
 */
typedef struct assembly_plan {
    block_pattern pattern; /* of S */
    int32_t *cell_rows;    /* [cells] */
    int64_t *first_terms;  /* [cells + 1] */
    index_pair *terms;
    int64_t segment_terms, segments;
    int64_t *first_segments; /* [cells + 1] */
    int32_t *segment_cells;  /* [segments] */
    int64_t split_count;     /* cells of more than one segment */
    int32_t *split_cells;
    int64_t partial_entries;
    int64_t *first_partials; /* [cells + 1] */
    double *partials;
} assembly_plan;

/* Builds all of the plan but `partials`. */
vesta_status assembly_analyze(backend *self, const block_matrix *matrix,
                              const elimination_plan *elimination, arena *device,
                              assembly_plan *plan);

/* Writes the cells of S, as schur_operations' form() describes, and nothing between them. */
vesta_status assemble(backend *self, const block_matrix *matrix,
                      const elimination_plan *elimination, const assembly_plan *plan,
                      diagonal_shift shift, double *target, int64_t leading);

END_C_LINKAGE
