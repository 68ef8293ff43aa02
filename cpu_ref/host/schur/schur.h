/*
 * The Schur complement on the CPU, in the notation of backend/schur.h.
 *
 * G is kept as a block-sparse matrix of its own, with a row block for each eliminated block and a
 * column block for each kept one. One thread owns each block row of G, and then each block row of
 * S, so no lists of pairs are needed.
 *
 * A kept block is shared if it is in far more rows than the usual one, as the intrinsics of many
 * images are. One thread would take too long over its row of S, so that is summed in parts. These
 * pass through J and G in order, and take the cells on both sides of the diagonal while they are at
 * hand. The other rows then need not fetch a shared block's cells at all.
 */
#pragma once

#include "host/matrix/block_matrix.h"

BEGIN_C_LINKAGE

/* Some of the cells, in J and in G, of a kept block's column. */
typedef struct row_part {
    int32_t kept;
    int32_t place, count; /* among the block's parts */
    int64_t offset; /* Of its sums among the partials: the block's lines of S, with every column. */
} row_part;

struct schur_complement {
    backend *owner;
    const block_matrix *matrix;
    const block_partition *partition;
    arena host, device;
    bool joins_kept;     /* Whether H_ff can have cells off its diagonal. */
    bool joins_unshared; /* Whether one of those can be between two blocks that are not shared. */
    int32_t eliminated_rows; /* The height of all row blocks with an eliminated cell, or 0. */
    int threads;

    block_matrix coupling; /* G; the cells of each row are sorted. */
    block_pattern reduced; /* S, once its pattern was asked for. */

    /* The blocks of L, as row-major squares that hold the reciprocals of their diagonals. */
    double *factors;
    int64_t *factor_offsets; /* [eliminated_blocks + 1] */
    int64_t failed_column;

    /* [threads][slot_stride] The cell that each kept block has in the row being summed. */
    int32_t *slots;
    int64_t slot_stride;

    bool *shared;         /* [kept_blocks] NULL if none is. */
    int32_t *first_parts; /* [kept_blocks + 1] Only a shared block has any. */
    row_part *parts;
    int64_t partial_entries;
    double *partials;
};

/* Sets `shared`, its parts, and which blocks are joined. */
vesta_status host_schur_find_shared(schur_complement *self);

/* The structure of G, and that of S. */
vesta_status host_schur_find_coupling(schur_complement *self);
vesta_status host_schur_pattern(schur_complement *self, arena *host, block_pattern *pattern);

/* Computes L and G for some eliminated blocks. Returns the first bad column, or INT64_MAX. */
int64_t host_schur_eliminate(const schur_complement *self, index_range blocks, diagonal_shift shift,
                             int32_t *slots);

/* Computes the partials of one part. `leading` only tells the form of S. */
void host_schur_sum_part(const schur_complement *self, row_part part, int64_t leading);

/* Computes the cells of S that some kept blocks own, from their parts if they have any. */
void host_schur_sum(const schur_complement *self, index_range blocks, diagonal_shift shift,
                    double *target, int64_t leading, int32_t *slots);

/* v = inverse(L) v, or the same with L', on some eliminated blocks. */
void host_schur_substitute(const schur_complement *self, index_range blocks, bool transposed,
                           double *vector);

END_C_LINKAGE
