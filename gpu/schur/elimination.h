/* L and G of backend/schur.h: eliminating the independent blocks. */
#pragma once

#include "backend/schur.h"

BEGIN_C_LINKAGE

/*
 * One addend of a cell of H_ef. For a general matrix it is E'F, for two cells of `rows` rows. For a
 * symmetric one it is the cell at `kept`, which is stored transposed if `rows` is not zero.
 */
typedef struct coupling_term {
    int64_t eliminated, kept;
    int32_t rows;
} coupling_term;

/*
 * G again, with fewer and taller row blocks, from which G'G is summed. The pairs of a track grow
 * with the square of its length, so similar long tracks form one row block, a stack, in which the
 * cells that a track lacks are zeros. Each cell of G is some lines of a tall cell. The stacks then
 * have a fraction of the pairs, and each pair is a dense product.
 */
typedef struct coupling_stacks {
    block_pattern pattern; /* Its `row_size` is that of G, and holds only for a single track. */
    int32_t *cell_rows;    /* [cells] */
    uint32_t *members;     /* [cells] A bit for each track with a cell here. NULL without stacks. */
} coupling_stacks;

/* Some cells of G, for one launch. */
typedef struct coupling_batch {
    int32_t count;
    int32_t *cells; /* NULL stands for all, of which those with several terms are skipped. */
    int32_t widest;
} coupling_batch;

/* Every array is in device memory. */
typedef struct elimination_plan {
    block_partition partition;
    int32_t *kept_starts; /* [kept_blocks + 1] counted from the first kept column */
    int64_t factor_entries;
    int64_t *factor_offsets;  /* [eliminated_blocks + 1] */
    double *factors;          /* the blocks of L, each a row-major square */
    block_matrix coupling;    /* G, with its rows sorted */
    int64_t coupling_entries; /* without the zeros of its stacks */
    coupling_stacks stacks;
    int64_t *first_terms; /* [cells of G + 1] the first of each cell's `terms` */
    coupling_term *terms;
    /* A cell of shared intrinsics has a term for each image, and would hold up its neighbours. */
    coupling_batch single_terms, several_terms;
    int32_t term_rows; /* The height of all row blocks that have an eliminated cell, or 0. */
    unsigned *failed;  /* the first column with a bad pivot, or UINT_MAX */
} elimination_plan;

/* Builds the rest of a plan that has its `partition`, but for `factors`, `failed` and G's values.
 */
vesta_status elimination_analyze(backend *self, const block_matrix *matrix, arena *host,
                                 arena *device, elimination_plan *plan);

/* Sets `stacks`, but for `cell_rows` if there are none, and moves the cells of G into them. */
vesta_status stack_long_tracks(backend *self, arena *device, elimination_plan *plan);

/* Computes L and G. */
vesta_status eliminate(backend *self, const block_matrix *matrix, const elimination_plan *plan,
                       diagonal_shift shift);

/* v_e = inverse(L) v_e, or the same with L'. */
vesta_status elimination_solve(backend *self, const elimination_plan *plan, bool transposed,
                               vector_panel vectors);

vesta_status elimination_log_pivots(backend *self, const elimination_plan *plan,
                                    double *logarithms);

END_C_LINKAGE
