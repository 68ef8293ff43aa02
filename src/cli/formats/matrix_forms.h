/* From triplets to the forms of a market_matrix, and between those. */
#pragma once

#include "formats/matrix_market.h"
#include "formats/triplets.h"

/*
 * Gives `matrix`, whose size is set, its CSR arrays, and sums duplicates in the order given.
 * Afterwards `self` can only be released.
 */
VESTA_NODISCARD vesta_status triplets_compress(triplets *self, market_matrix *matrix);

/* Turns CSR into a dense matrix. */
VESTA_NODISCARD vesta_status market_matrix_make_dense(market_matrix *matrix);

/* Marks a matrix as symmetric if it equals its transpose; CSR then drops its upper triangle. */
void market_matrix_recognize_symmetry(market_matrix *matrix);

/* The reverse: makes a symmetric matrix a general one, with both triangles. */
VESTA_NODISCARD vesta_status market_matrix_make_general(market_matrix *matrix);
