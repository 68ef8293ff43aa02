/**
 * Chosen blocks of the covariance: the inverse of J'J + D^2, or of A + D^2, from a solver's factor.
 *
 * Analyze once for a list of pairs of column blocks; then factor and compute as often as needed.
 * Constant blocks are left out of the inverse, which fixes the gauge, and their covariance is zero.
 * After the first factor and compute nothing allocates.
 *
 * A block is *undetermined* if its own columns, damping included, are dependent to within 1e-6 of
 * their norms, like those of a point that one camera sees. It has no covariance, and other blocks
 * get the one that they have with its missing or weak directions held fixed.
 */
#ifndef VESTA_COVARIANCE_H
#define VESTA_COVARIANCE_H

#include "vesta/solver.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vesta_covariance vesta_covariance;

enum {
    VESTA_ALL_MARGINALS = -1 /**< As a count of pairs: each column block with itself, in order. */
};

typedef struct vesta_covariance_options {
    uint64_t struct_size;
    int64_t pair_count;           /**< The default is VESTA_ALL_MARGINALS. */
    const int32_t *row_blocks;    /**< [pair_count] Any column blocks of the matrix. */
    const int32_t *column_blocks; /**< [pair_count] NULL means the same as `row_blocks`. */
} vesta_covariance_options;

typedef struct vesta_covariance_report {
    uint64_t struct_size;
    int64_t value_count; /**< The length of the result. */
    /** How many right-hand sides are solved for pairs that inverting the factor does not give. */
    int64_t solved_columns;
    /** The most device memory it holds, beside the solver's own and its right-hand sides. */
    int64_t predicted_peak_bytes;
    int64_t undetermined_blocks; /**< In the whole matrix, at the last factor or compute. */
    /**
     * A rough estimate, by the last compute, of the condition number once each diagonal block is
     * scaled to the identity. Rounding may cost about 1e-16 times this, relatively. A weak block
     * does not show here, and may cost itself and others 1e-16 times its own condition as well.
     */
    double condition;
    double analyze_seconds;
    double compute_seconds; /**< Of the last call. */
} vesta_covariance_report;

VESTA_API void vesta_covariance_options_init(vesta_covariance_options *options, size_t size);
VESTA_API void vesta_covariance_report_init(vesta_covariance_report *report, size_t size);

/**
 * Plans for some pairs; no factor is needed yet. The result borrows the solver. Its storage is
 * allocated by its first use, so the report can be read first. A MIXED solver falls back to DOUBLE.
 *
 * @retval VESTA_UNSUPPORTED  The solver is not a direct Cholesky or Schur one, or is SINGLE.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_covariance_analyze(
    vesta_solver *solver, const vesta_covariance_options *options, vesta_covariance **covariance);
VESTA_API void vesta_covariance_destroy(vesta_covariance *covariance);

/**
 * vesta_solver_factor(), except that undetermined blocks do not make it fail: just enough of their
 * columns are damped to hold the undetermined directions fixed. If no row sees such a direction,
 * other blocks keep their covariance. If it is merely weak, theirs comes out smaller than it is.
 *
 * @retval VESTA_NOT_POSITIVE_DEFINITE  Several blocks can move together: the gauge is free.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_covariance_factor(vesta_covariance *covariance,
                                                               const vesta_damping *damping);

/**
 * Computes the pairs from the solver's last factor, which stays usable, and returns once `values`
 * is complete.
 *
 * @param values  [value_count] A row-major block for each pair, each right after the last.
 * @retval VESTA_RANK_DEFICIENT  The pairs with an undetermined block are NaN, and the message names
 *                               the first. All other pairs are complete.
 * @retval VESTA_INVALID_STATE   There is no factor, or a Vesta call has changed the values since.
 * @retval VESTA_NOT_FINITE      The covariance overflows.
 * @retval VESTA_NOT_POSITIVE_DEFINITE  The report's `condition` is above 1e13, as when the gauge is
 *                               free. The values are written, but may be noise.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_covariance_compute(vesta_covariance *covariance,
                                                                double *values,
                                                                vesta_memory memory);

/**
 * Says which blocks the last factor or compute found undetermined.
 *
 * @param undetermined  [column blocks] In host memory; set to 1 or 0.
 */
VESTA_API VESTA_NODISCARD vesta_status
vesta_covariance_undetermined_blocks(const vesta_covariance *covariance, uint8_t *undetermined);

VESTA_API VESTA_NODISCARD vesta_status
vesta_covariance_get_report(const vesta_covariance *covariance, vesta_covariance_report *report);

#ifdef __cplusplus
}
#endif
#endif
