/**
 * The Cholesky factor itself, as for drawing samples or whitening. With H the matrix that the last
 * vesta_solver_factor() factored, J'J + D^2 or A + D^2, and p the permutation,
 *
 *     P H P' = L L',  that is  H[p[i]][p[j]] = (L L')[i][j].
 *
 * - L is lower triangular with a positive diagonal, and includes the damping.
 * - Constant blocks are left out: p lists the other columns, and L has their number as its order.
 * - A Schur method gives the factor of the whole of H, with the eliminated blocks first.
 * - MIXED falls back to DOUBLE, since refinement cannot improve a factor. SINGLE gives its FP32
 *   factor as FP64 numbers.
 *
 * Each call needs a factor of the current values, waits, may allocate, and can fail as a fallback
 * does. Asking for the size or the permutation causes no fallback.
 *
 * @retval VESTA_INVALID_STATE  There is no factor, or a Vesta call has changed the values since.
 * @retval VESTA_UNSUPPORTED    The method in use is QR or iterative, or the reference factored.
 */
#ifndef VESTA_FACTOR_H
#define VESTA_FACTOR_H

#include "vesta/solver.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Stores the order of L, and the most entries that it can have with any values. */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_factor_size(vesta_solver *solver,
                                                                int64_t *order, int64_t *entries);

/** @param permutation  [order] in host memory: p, which is the same for every factorization. */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_permutation(vesta_solver *solver,
                                                                int64_t *permutation);

/**
 * Writes L to host memory as CSC. The rows of each column ascend from its diagonal. Entries that
 * are zero are left out, so starts[order] may be less than `entries`.
 *
 * @param starts  [order + 1]
 * @param rows    [entries]
 * @param values  [entries]
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_export_factor(vesta_solver *solver,
                                                                  int64_t *starts, int32_t *rows,
                                                                  double *values);

/**
 * These solve L x = b and L' x = b. Neither permutes: b and x are [order], numbered as L is. So for
 * standard normal b, the second gives y[p[i]] = x[i] the covariance inverse(H). x may be b itself.
 * Of the options they use the count, the leading dimensions and the kinds of memory.
 *
 * @retval VESTA_NOT_FINITE  An entry of b is not finite, or x overflows.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_solve_l(vesta_solver *solver, const double *b,
                                                            double *x,
                                                            const vesta_solve_options *options);
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_solve_lt(vesta_solver *solver, const double *b,
                                                             double *x,
                                                             const vesta_solve_options *options);

#ifdef __cplusplus
}
#endif
#endif
