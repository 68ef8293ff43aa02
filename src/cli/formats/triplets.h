/* From entries in any order to the forms of a market_matrix. */
#ifndef VESTA_CLI_FORMATS_TRIPLETS_H
#define VESTA_CLI_FORMATS_TRIPLETS_H

#include "formats/matrix_market.h"

typedef struct triplet {
    int32_t row;
    int32_t column;
    double value;
} triplet;

/*
 * Fills the CSR arrays of `matrix`, whose size is set, and sums duplicates in the order given.
 * `triplets` is overwritten.
 */
VESTA_NODISCARD vesta_status triplets_compress(triplet *triplets, int64_t count,
                                               market_matrix *matrix);

/* Marks a matrix as symmetric if it equals its transpose; CSR then drops its upper triangle. */
void market_matrix_recognize_symmetry(market_matrix *matrix);

/* The reverse: makes a symmetric matrix a general one, with both triangles. */
VESTA_NODISCARD vesta_status market_matrix_make_general(market_matrix *matrix);

#endif
