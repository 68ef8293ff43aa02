/* Factoring until the columns that are kept are independent, and the others are not. */
#pragma once

#include "solve/qr/null_vectors.h"

/* The default tolerance of an FP32 factor, and the least by which MIXED judges one. */
static const double qr_single_tolerance = 1e-5;

typedef struct rank_finder {
    null_search search; /* It also holds the matrix, the factor, and the host's side of a try. */

    /* In device memory. */
    qr_findings findings;
    qr_advice *advice; /* [columns] */
    double *measures;  /* The few numbers that come back from a try. */
} rank_finder;

typedef enum rank_outcome {
    RANK_FULL,
    RANK_DEFICIENT, /* Except in MIXED precision, `search.findings` then says which columns. */
    RANK_NOT_FINITE
} rank_outcome;

/* Follows null_search_analyze() of its `search`. The arena may only be counting. */
VESTA_NODISCARD vesta_status rank_finder_reserve(rank_finder *self, arena *device);

/*
 * Factors, and waits. The request has no advice. In MIXED precision only FP64 may settle the rank,
 * so any doubt is RANK_DEFICIENT, and leaves no factor.
 */
VESTA_NODISCARD vesta_status rank_finder_factor(rank_finder *self, qr_request request,
                                                vesta_precision precision, rank_outcome *outcome);
