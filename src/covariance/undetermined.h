/* Finding the blocks whose own columns are dependent; see diagonal_blocks. */
#pragma once

#include "backend/covariance.h"
#include "covariance/scaled_rows.h"

/* The most that an entry may be off by, as a share of the product of its standard deviations. */
#define COVARIANCE_TOLERANCE 1e-6

/*
 * Rounding the entries of a singular J leaves J'J, at a unit diagonal, a condition of 1e30 or so,
 * and rounding those of a singular A leaves it 1e15. These limits allow for entries that took many
 * operations to make.
 */
static inline double singular_condition(const vesta_matrix *matrix)
{
    return matrix->symmetry == VESTA_GENERAL ? 1e23 : 1e13;
}

typedef struct block_ranks {
    vesta_matrix *matrix;
    diagonal_blocks blocks;
    int64_t square_entries;
    gram_plan *gram;    /* For a general matrix with blocks. */
    block_copy *copies; /* For a symmetric one: its diagonal cells. */
    int64_t copy_count;
    int64_t tallest_block;      /* The most rows that any column block has entries in. */
    struct rank_totals *totals; /* In device memory. */

    /* What the last run found. */
    bool in_doubt; /* If so, the count is not known, and the doubtful blocks have NaN. */
    int64_t undetermined_count;
    double *undetermined;   /* [blocks] on the host, or NULL; current with doubt or a count. */
    double block_condition; /* The largest. */
} block_ranks;

/* The arenas own what it allocates. */
VESTA_NODISCARD vesta_status block_ranks_init(block_ranks *self, const linear_method *method,
                                              arena *host, arena *structure);

/* Takes the space for its results from an arena, which may only be counting. */
VESTA_NODISCARD vesta_status block_ranks_reserve(block_ranks *self, arena *device);

/* Examines the matrix's current values, and waits. `shift` is NULL for no damping. */
VESTA_NODISCARD vesta_status block_ranks_find(block_ranks *self, const double *shift);

/*
 * Replaces the last run's verdicts and ties by those of find_unseen_directions() in these rows, and
 * stores its `dependent`, which the arena owns.
 */
VESTA_NODISCARD vesta_status block_ranks_overrule(block_ranks *self, const scaled_rows *rows,
                                                  arena *host, uint8_t **dependent);

/* Does that for the blocks that the last run marked, if it left any in doubt. */
VESTA_NODISCARD vesta_status block_ranks_settle_doubts(block_ranks *self,
                                                       const linear_method *method);

/* The last run's shift with its ties; NULL if there is neither. */
static inline const double *block_ranks_shift(const block_ranks *self)
{
    return self->undetermined_count > 0 ? self->blocks.tied_shift : self->blocks.shift;
}

static inline bool is_undetermined(const block_ranks *self, int64_t block)
{
    return self->undetermined_count > 0 && self->undetermined[block] > 0;
}
