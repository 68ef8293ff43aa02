/*
 * Forming the matrix to factor from a block-sparse one, with some blocks eliminated first.
 *
 * H is J'J or A, plus the diagonal shift. With e the eliminated columns and f the kept ones,
 *
 *     L L' = H_ee  (block diagonal),     G = inverse(L) H_ef,     S = H_ff - G'G.
 *
 * With nothing eliminated S is H, so the normal equations are formed here too. Each sum has one
 * owner and a fixed order.
 *
 * In bundle adjustment S is the reduced camera system. See Triggs, McLauchlan, Hartley and
 * Fitzgibbon, "Bundle adjustment: a modern synthesis" (2000). G is called the coupling, since it
 * has a cell wherever an eliminated block meets a kept one.
 */
#pragma once

#include "backend/matrices.h"

/*
 * The column blocks in solving order: the eliminated ones, then the kept ones, each in the matrix's
 * order. Constant blocks have no position. No cell or row joins two eliminated blocks.
 */
typedef struct block_partition {
    int32_t eliminated_blocks, kept_blocks;
    int32_t eliminated_columns, kept_columns;
    int32_t eliminated_size, kept_size; /* The size that all such blocks share, or 0. */
    int32_t largest_eliminated, largest_kept;
    int32_t *blocks;    /* [eliminated + kept] the column block at each position */
    int32_t *starts;    /* [eliminated + kept + 1] first column of each position */
    int32_t *positions; /* [column_blocks] the position of each block, or -1 */
} block_partition;

enum {
    /* From this many kept blocks on, the products of similar tracks are taken together. */
    LONG_TRACK = 32,
    STACKED_TRACKS = 16 /* How many. More would be less alike. */
};

/* L and G. The values are those of the last form(). */
typedef struct eliminated_factor {
    block_pattern coupling; /* G, with a row block for each eliminated block and its rows sorted. */
    const double *coupling_values;
    const double *factors;         /* the blocks of L, as row-major squares */
    const int64_t *factor_offsets; /* [eliminated_blocks] */
    bool reciprocal_pivots;        /* Whether their diagonals are stored inverted. */
} eliminated_factor;

/* Both arrays are in the matrix's order. */
typedef struct diagonal_shift {
    const double *values; /* NULL for none */
    /*
     * NULL, or with `values` receives for each free column the entry that its shift is added to:
     * that of H, or for a kept column possibly that of S. Forming has them at hand, which spares a
     * pass.
     */
    double *unshifted;
} diagonal_shift;

/* Defined by each back end. */
typedef struct schur_complement schur_complement;

typedef struct schur_operations {
    /*
     * Reads no values. The matrix has its column index. It and the partition, whose arrays are in
     * host memory, outlive the result. On failure the result is NULL or partly built.
     */
    vesta_status (*create)(backend *owner, const block_matrix *matrix,
                           const block_partition *partition, schur_complement **created);
    void (*destroy)(schur_complement *self); /* Takes NULL. */

    /*
     * The lower triangle of S, in device memory that it or the arena owns: every diagonal cell is
     * there, the cells of a row are sorted, and each cell follows the last among the values.
     */
    vesta_status (*pattern)(schur_complement *self, arena *host, block_pattern *pattern);

    int64_t (*coupling_entries)(const schur_complement *self); /* How many G has. */

    /* Takes all that the calls below need from an arena, which may only be counting. */
    vesta_status (*reserve)(schur_complement *self, arena *device);

    /*
     * Writes all of the lower triangle of S: to a column-major array, or with `leading` 0 to the
     * values of pattern(), which was called before.
     */
    vesta_status (*form)(schur_complement *self, diagonal_shift shift, double *target,
                         int64_t leading);

    /* Waits. The first column, in solving order, whose pivot in L was bad; else -1. */
    vesta_status (*failed_column)(schur_complement *self, int64_t *column);

    /* On vectors in solving order:  v_e = inverse(L) v_e,  then  v_f -= G' v_e. */
    vesta_status (*reduce)(schur_complement *self, vector_panel vectors);

    /* v_e = inverse(L') (v_e - G v_f) */
    vesta_status (*recover)(schur_complement *self, vector_panel vectors);

    /* Writes the logarithm of each diagonal entry of L: [eliminated_columns]. */
    vesta_status (*log_pivots)(schur_complement *self, double *logarithms);

    /* Only where some blocks are eliminated. */
    eliminated_factor (*eliminated)(const schur_complement *self);
} schur_operations;
