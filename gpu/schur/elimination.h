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

/* Every array is in device memory. */
typedef struct elimination_plan {
    block_partition partition;
    int32_t *kept_starts; /* [kept_blocks + 1] counted from the first kept column */
    int64_t factor_entries;
    int64_t *factor_offsets; /* [eliminated_blocks + 1] */
    double *factors;         /* the blocks of L, each a row-major square */
    block_matrix coupling;   /* G, with its rows sorted and its cells packed */
    int64_t *first_terms;    /* [cells of G + 1] the first of each cell's `terms` */
    coupling_term *terms;
    unsigned *failed; /* the first column with a bad pivot, or UINT_MAX */
} elimination_plan;

/* Builds the rest of a plan that has its `partition`, but for `factors`, `failed` and G's values.
 */
vesta_status elimination_analyze(backend *self, const block_matrix *matrix, arena *host,
                                 arena *device, elimination_plan *plan);

/* Computes L and G. */
vesta_status eliminate(backend *self, const block_matrix *matrix, const elimination_plan *plan,
                       diagonal_shift shift);

/* v_e = inverse(L) v_e, or the same with L'. */
vesta_status elimination_solve(backend *self, const elimination_plan *plan, bool transposed,
                               double *vector);

vesta_status elimination_log_pivots(backend *self, const elimination_plan *plan,
                                    double *logarithms);

END_C_LINKAGE
