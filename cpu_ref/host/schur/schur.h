/*
 * The Schur complement on the CPU, in the notation of backend/schur.h.
 *
 * G is kept as a block-sparse matrix of its own, with a row block for each eliminated block and a
 * column block for each kept one. One thread owns each block row of G, and then each block row of
 * S, so no lists of pairs are needed.
 */
#pragma once

#include "host/matrix/block_matrix.h"

BEGIN_C_LINKAGE

struct schur_complement {
    backend *owner;
    const block_matrix *matrix;
    const block_partition *partition;
    arena host, device;
    bool joins_kept; /* Whether H_ff can have cells off its diagonal. */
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
};

/* The structure of G, and that of S. */
vesta_status host_schur_find_coupling(schur_complement *self);
vesta_status host_schur_pattern(schur_complement *self, arena *host, block_pattern *pattern);

/* Computes L and G for some eliminated blocks. Returns the first bad column, or INT64_MAX. */
int64_t host_schur_eliminate(const schur_complement *self, index_range blocks, diagonal_shift shift,
                             int32_t *slots);

/* Computes the cells of S that some kept blocks own. */
void host_schur_sum(const schur_complement *self, index_range blocks, diagonal_shift shift,
                    double *target, int64_t leading, int32_t *slots);

/* v = inverse(L) v, or the same with L', on some eliminated blocks. */
void host_schur_substitute(const schur_complement *self, index_range blocks, bool transposed,
                           double *vector);

END_C_LINKAGE
