/* Judges a solution from the file's own entries, in extended precision and without the library. */
#pragma once

#include "formats/matrix_market.h"

/*
 * With r = b - A x, the normwise backward error of a symmetric system is
 *
 *     |r| / (|A| |x| + |b|)
 *
 * in the infinity norm. For least squares it is bounded both by that and by |A'r| / (|A| |r|), in
 * the Euclidean and Frobenius norms, and the smaller bound is given.
 */
typedef struct accuracy {
    double backward_error; /* The worst over the right-hand sides. */
    double residual_norm;  /* Euclidean, over all of them. */
    /*
     * The worst share of |b| by which |r| may exceed the least. A huge x makes any residual look
     * like a small backward error, so this is what rounding can do to A x, unless r is smaller. For
     * least squares it is also how much worse than zero x fits. A symmetric A is scaled to a unit
     * diagonal.
     */
    double excess;
    double loss; /* The worst |r| / |b|. */
} accuracy;

/* `b` is dense, and `x` has a column for each of its columns. `rounding` is an epsilon, for the
 * excess.
 */
VESTA_NODISCARD vesta_status accuracy_measure(const market_matrix *a, const market_matrix *b,
                                              const double *x, double rounding, accuracy *result);
