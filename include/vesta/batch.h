/**
 * Batches: many small systems with one pattern and one analysis. Each has its own values, damping
 * and status, and is the problem of vesta/solver.h: (A + D^2) x = b for a symmetric pattern, and
 * min |J x - b|^2 + |D x|^2  for a general one. A system that fails spoils no other.
 *
 * Every array holds the systems one after another, with no gaps. Nothing allocates, except for more
 * systems, or more vectors in host memory, than ever before.
 */
#ifndef VESTA_BATCH_H
#define VESTA_BATCH_H

#include "vesta/solver.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vesta_batch vesta_batch;

typedef struct vesta_batch_options {
    uint64_t struct_size;
    vesta_ordering ordering;
    int32_t reserved; /**< Zero. */
} vesta_batch_options;

/** For each system, D^2 = vector^2 + alpha * diag + beta,  as in vesta_damping. NULL means zeros.
 */
typedef struct vesta_batch_damping {
    uint64_t struct_size;
    const double *vectors; /**< [systems][columns] */
    const double *alphas;  /**< [systems] At least zero. */
    const double *betas;   /**< [systems] At least zero. */
    vesta_memory memory;   /**< Where all three lie. */
    int32_t reserved;      /**< Zero. */
} vesta_batch_damping;

/** The defaults are one residual vector for each system, in host memory. */
typedef struct vesta_batch_solve_options {
    uint64_t struct_size;
    int64_t count; /**< The right-hand sides of each system. */
    vesta_right_side right_side;
    vesta_memory memory; /**< Where b and x lie. */
} vesta_batch_solve_options;

/** The sizes are those of one system. */
typedef struct vesta_batch_report {
    uint64_t struct_size;
    vesta_ordering ordering; /**< The one in use; NATURAL if the pattern is dense. */
    int32_t levels;          /**< The height of the elimination tree, in fronts. */
    int64_t factor_nonzeros;
    double factor_flops;
    int64_t system_bytes; /**< The device memory that each system takes, beside its values. */
} vesta_batch_report;

VESTA_API void vesta_batch_options_init(vesta_batch_options *options, size_t size);
VESTA_API void vesta_batch_damping_init(vesta_batch_damping *damping, size_t size);
VESTA_API void vesta_batch_solve_options_init(vesta_batch_solve_options *options, size_t size);
VESTA_API void vesta_batch_report_init(vesta_batch_report *report, size_t size);

/**
 * Makes a batch, for any number of systems, from the structure of a matrix in any layout. The
 * matrix needs no values, and may be destroyed once this returns.
 *
 * @retval VESTA_TOO_LARGE  One system is too large for a batch: give it to a vesta_solver.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_analyze(const vesta_matrix *pattern,
                                                           const vesta_batch_options *options,
                                                           vesta_batch **batch);
VESTA_API void vesta_batch_destroy(vesta_batch *batch);

/**
 * Sets the number of systems, and queues a copy of their values. vesta_memory says when `values`
 * may be reused.
 *
 * @param values  [systems][vesta_matrix_value_count(pattern)]
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_set_values(vesta_batch *batch, int64_t systems,
                                                              const double *values,
                                                              vesta_memory memory);

/**
 * The same for a device array, with no copy. Vesta only reads it. Keep it alive and unchanged from
 * a factorization to the last solve with that factor.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_wrap_values(vesta_batch *batch, int64_t systems,
                                                               const double *values);

/**
 * Factors every system, and returns once the outcomes are known. If some fail, the status and the
 * message are those of the first, and the others can still be solved with.
 *
 * @param damping  NULL means D = 0.
 * @retval VESTA_NOT_POSITIVE_DEFINITE  Or singular to working precision.
 * @retval VESTA_NOT_FINITE             In the system's values, its damping, or J'J.
 * @retval VESTA_INVALID_ARGUMENT       Also for a system whose alpha or beta is negative.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_factor(vesta_batch *batch,
                                                          const vesta_batch_damping *damping);

/**
 * Solves every system, and returns once x is complete. x is NaN for a system that failed to factor
 * or fails now. The status and the message are those of the first such system.
 *
 * @param b  [systems][count][rows], or with VESTA_RIGHT_SIDE_NORMAL [systems][count][columns]
 * @param x  [systems][count][columns]. It may be b, if the two have one shape.
 * @retval VESTA_INVALID_STATE  The values have not been factored.
 * @retval VESTA_NOT_FINITE     An entry of b that x depends on is not finite, or x overflows.
 * @retval VESTA_NOT_CONVERGED  J is too ill-conditioned for the normal equations to give six
 * digits.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_solve(vesta_batch *batch, const double *b,
                                                         double *x,
                                                         const vesta_batch_solve_options *options);

/**
 * y = J x or y = A x, without the damping, for `count` vectors of each system. Waits.
 *
 * @param x  [systems][count][columns]
 * @param y  [systems][count][rows], apart from x.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_multiply(vesta_batch *batch, int64_t count,
                                                            const double *x, double *y,
                                                            vesta_memory memory);

/**
 * Stores the outcome of the last factorization or solve, in host memory. Either array may be NULL.
 *
 * @param statuses        [systems]
 * @param failed_columns  [systems] Where a system is not positive definite; else -1.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_batch_statuses(const vesta_batch *batch,
                                                            vesta_status *statuses,
                                                            int64_t *failed_columns);

VESTA_API VESTA_NODISCARD vesta_status vesta_batch_get_report(const vesta_batch *batch,
                                                              vesta_batch_report *report);

#ifdef __cplusplus
}
#endif
#endif
