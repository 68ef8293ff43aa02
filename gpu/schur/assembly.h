/*
 * S of backend/schur.h. Each cell of its lower triangle is the sum of a sorted list of terms. A
 * long list is cut into segments, whose partial sums are then added in order.
 */
#pragma once

#include "elimination.h"
#include "gpu/matrix/blocks.h"

BEGIN_C_LINKAGE

enum {
    PATCH = 3, /* One thread sums a square this wide: it divides the common block sizes. */
    NO_TERM = INT32_MIN,
    /* One thread would take longer over more partial sums than the rest of the device over its. */
    MOST_SERIAL_PARTS = 256
};

/* Cells of S that have several segments. */
typedef struct split_cells {
    int64_t count;
    int32_t *cells;
} split_cells;

/*
 * Every array is in device memory. A term (x, y) with y = NO_TERM only keeps a diagonal cell that
 * may have no other. Of a symmetric matrix, one with x >= 0 is its cell x, transposed if y is 1.
 * Any other is the product of two cells: of J if x >= 0, and of the stacks of G, subtracted, if x
 * is complemented. x and y are then the cells' offsets, which spares a look-up. For cells that are
 * not of the usual height, or lie too far for 32 bits, they are their indices, and y is
 * complemented.
 */
typedef struct assembly_plan {
    block_pattern pattern; /* of S */
    int32_t *cell_rows;    /* [cells] */
    int64_t *first_terms;  /* [cells + 1] */
    index_pair *terms;
    int32_t matrix_height, coupling_height; /* the usual ones */
    int64_t segment_terms, segments;
    int64_t *first_segments; /* [cells + 1] */
    int32_t *segment_cells;  /* [segments] */
    /* Where blocks differ in size, each segment has as many threads as its cell has patches. */
    int64_t patches;
    int64_t *first_patches;  /* [segments + 1] */
    int32_t *patch_segments; /* [patches] */
    split_cells short_splits;
    split_cells long_splits; /* Over MOST_SERIAL_PARTS: all points add to a shared block's cell. */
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
