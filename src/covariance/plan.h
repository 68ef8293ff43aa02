/*
 * How each chosen pair of blocks is to be computed. It is copied from the selected inverse if it
 * lies in the factor's pattern, and summed from there if it has a point whose cameras' pairs do.
 * Any other is read from the solutions for the unit vectors of one of its blocks.
 */
#pragma once

#include "backend/covariance.h"
#include "solve/method/method.h"
#include "vesta/covariance.h"

/* Unit vectors that are solved for together. A batch's lists end where the next one's start. */
typedef struct solve_batch {
    int64_t columns, first_unit, first_copy;
} solve_batch;

/* The arrays are in host memory. */
typedef struct covariance_plan {
    int64_t pair_count, value_count;
    block_pair *pairs;

    front_plan fronts; /* The solver's, or a single front for a dense factor. */
    inverse_layout layout;
    int64_t copy_count, point_pair_count;
    block_copy *copies; /* from the inverse to the values */
    point_pair *point_pairs;
    /*
     * Where blocks were found in the matrix, a pair is one entry of a point's block. Those blocks
     * then follow the inverse, in this many entries, and are copied from there too.
     */
    int64_t staged_entries;

    int64_t batch_count, solved_columns, widest_batch;
    solve_batch *batches;      /* [batch_count + 1] */
    block_copy *units;         /* from the number 1 to the right-hand sides */
    block_copy *solved_copies; /* from the solutions to the values */
} covariance_plan;

/* Checks the pairs. The solver has an FP64 factorization of the Cholesky family. */
VESTA_NODISCARD vesta_status covariance_plan_create(const linear_method *method,
                                                    const vesta_covariance_options *options,
                                                    arena *host, covariance_plan *plan);

/* A pair, and the one of its blocks whose unit vectors are solved for. */
typedef struct solved_pair {
    int32_t block, pair;
} solved_pair;

/*
 * Given the `pair` of each, takes the block that is in more of them, so that one block against many
 * is cheap, and sorts them by that block.
 */
VESTA_NODISCARD vesta_status choose_solved_blocks(const vesta_matrix *matrix,
                                                  const block_pair *pairs, int64_t count,
                                                  arena *scratch, solved_pair *solved);
