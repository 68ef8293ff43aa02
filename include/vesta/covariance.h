/**
 * Chosen blocks of the covariance: the inverse of J'J + D^2, or of A + D^2, from a solver's factor.
 *
 * Analyze once for a list of pairs of column blocks; then factor and compute as often as needed.
 * Constant blocks are left out of the inverse, which fixes the gauge, and their covariance is zero.
 *
 * Every number that comes back is right to 1e-6 of the product of its two standard deviations.
 * Where the solver's factor is too poor for that, a slower one takes its place for the call; see
 * vesta_covariance_source. After the first factor and compute nothing allocates, except for those,
 * and to examine a block that may be undetermined though it has rows enough.
 *
 * A block is *undetermined* if it has a direction that no row sees, to rounding, like a point that
 * one camera sees. It has no covariance, and that changes nothing for other blocks.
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

/** Which factor was accurate enough to give the values. Each is slower than the one before. */
typedef int32_t vesta_covariance_source;
enum {
    VESTA_COVARIANCE_FROM_FACTOR = 0,       /**< The solver's own. */
    VESTA_COVARIANCE_FROM_REBASED = 1,      /**< One with each block's columns made orthogonal. */
    VESTA_COVARIANCE_FROM_DOUBLE_DOUBLE = 2 /**< One in twice the precision, on the host. */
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
     * scaled to the identity: how freely blocks can move together. A weak block does not show here.
     */
    double condition;
    double analyze_seconds;
    double compute_seconds; /**< Of the last call. */
    /** As `predicted_peak_bytes`, once it has tried a rebased factor. It keeps to any budget. */
    int64_t predicted_fallback_bytes;
    vesta_covariance_source source; /**< The last that was tried. */
    int32_t reserved;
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
 * columns are damped to hold the undetermined directions fixed. Nor does a problem that is well
 * posed but too ill-conditioned for FP64. That leaves a covariance to compute. A solve that
 * follows is checked and refined as usual, so it may be refused.
 *
 * @retval VESTA_NOT_POSITIVE_DEFINITE  The matrix is singular to working precision, as when the
 *                                      gauge is free. It may be the compute that finds this.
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
 * @retval VESTA_NOT_POSITIVE_DEFINITE  As from vesta_covariance_factor(). The values are NaN, but
 *                               for those of constant blocks.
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
