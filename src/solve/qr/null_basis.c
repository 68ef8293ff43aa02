/*
 * Each dependent column and its fit by the others make a null vector, and Gram-Schmidt makes those
 * orthonormal. With the factor, that amounts to a complete orthogonal decomposition, as in LAPACK's
 * gelsy. As there, the rounding of the heaviest column reaches every unknown, so it serves only
 * columns of like norms.
 */
#include "solve/qr/null_basis.h"

#include "solve/qr/host_vectors.h"

enum {
    /* So many vectors take fewer solves than the iteration takes for one right-hand side. */
    FEW_VECTORS = 16,
    /* The iteration needs no more steps than the rank, and so wins where that is low. */
    MOST_VECTORS_PER_RANK = 8
};

/* The share of the lightest column that the rounding of the heaviest may amount to. */
static const double largest_leak = 1e-11;

/* Orthogonalizing should not take much longer than factoring did. */
static bool is_worth_building(const null_search *search, int64_t count)
{
    const int64_t columns = search->matrix->columns;
    return count <= FEW_VECTORS ||
           (count <= MOST_VECTORS_PER_RANK * (columns - count) &&
            (double)columns * (double)count * (double)count <= search->factor->flops);
}

vesta_status null_basis_build(const null_search *search, int64_t count, int64_t entries,
                              double *basis, bool *built)
{
    const int64_t columns = search->matrix->columns;
    const double *norms = search->findings.norms;
    const norm_range range = range_of_norms(columns, norms, (norm_range){INFINITY, 0});
    *built = count * columns <= entries && is_worth_building(search, count) &&
             range.heaviest / range.lightest * search->rounding <= largest_leak;
    for (int64_t column = 0, found = 0; *built && column < columns; column++) {
        if (!search->advice[column].dependent)
            continue;
        VESTA_TRY(null_search_vector_of(search, column));
        double *vector = basis + found * columns;
        for (int64_t j = 0; j < columns; j++)
            vector[j] = search->vector[j] * (norms[j] > 0 ? range.heaviest / norms[j] : 1);
        *built = isnormal(host_orthonormalize(columns, found++, basis, vector));
    }
    return VESTA_OK;
}
