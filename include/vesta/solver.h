/**
 * Linear solvers. For a general matrix J they solve  min |J x - b|^2 + |D x|^2,  and for a
 * symmetric matrix A they solve  (A + D^2) x = b,  where D is the diagonal damping.
 *
 * Analyze once; then set the matrix's values, factor and solve as often as needed. After the first
 * factor and solve nothing allocates, except to solve more right-hand sides than before, to fall
 * back from mixed precision or to QR, to estimate the condition number, and once for a matrix that
 * is nearly singular or less damped than `damped` announced.
 */
#ifndef VESTA_SOLVER_H
#define VESTA_SOLVER_H

#include "vesta/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vesta_solver vesta_solver;

/** An independent implementation to check results against; see vesta/reference.h. */
typedef struct vesta_reference vesta_reference;

/** Each takes the matrices and precisions in docs/limits.md; others are VESTA_UNSUPPORTED. */
typedef int32_t vesta_method;
enum {
    /** Without damping, least squares is refined to six digits or more, and may go on to QR. */
    VESTA_METHOD_AUTO = 0,
    VESTA_METHOD_DENSE_CHOLESKY = 1,
    VESTA_METHOD_SPARSE_CHOLESKY = 2,
    VESTA_METHOD_DENSE_QR = 3,
    VESTA_METHOD_SPARSE_QR = 4,
    VESTA_METHOD_DENSE_SCHUR = 5,
    VESTA_METHOD_SPARSE_SCHUR = 6,
    VESTA_METHOD_ITERATIVE_SCHUR = 7,
    VESTA_METHOD_CGNR = 8,
    VESTA_METHOD_CG = 9
};

/** Matrices, right-hand sides and solutions are always FP64. docs/accuracy.md has the bounds. */
typedef int32_t vesta_precision;
enum {
    VESTA_PRECISION_AUTO = 0, /**< MIXED where that is predicted to be faster, else DOUBLE. */
    VESTA_PRECISION_DOUBLE = 1,
    VESTA_PRECISION_SINGLE = 2, /**< An FP32 factor, and no refinement. */
    /** An FP32 factor, refined to DOUBLE's accuracy. Where that fails, it becomes DOUBLE. */
    VESTA_PRECISION_MIXED = 3,
    /** An FP64 factor, refined until x is the exact solution, rounded, with D^2 in FP64. */
    VESTA_PRECISION_EXTRA = 4
};

/** Why a solver went from MIXED to DOUBLE, where it then stays. */
typedef int32_t vesta_fallback;
enum {
    VESTA_FALLBACK_NONE = 0,
    VESTA_FALLBACK_UNAVAILABLE = 1,  /**< The method has no FP32 factor. */
    VESTA_FALLBACK_BREAKDOWN = 2,    /**< The matrix did not factor in FP32. */
    VESTA_FALLBACK_STAGNATION = 3,   /**< Refinement was too slow, or overflowed. */
    VESTA_FALLBACK_MANY_SOLVES = 4,  /**< With AUTO, refining them all would have cost more. */
    VESTA_FALLBACK_FACTOR_NEEDED = 5 /**< For a result that cannot be refined, as a determinant. */
};

/** How a sparse factorization orders the blocks inside each elimination group. */
typedef int32_t vesta_ordering;
enum {
    VESTA_ORDERING_AUTO = 0, /**< Whichever is predicted to factor sooner. */
    VESTA_ORDERING_NESTED_DISSECTION = 1,
    VESTA_ORDERING_MINIMUM_DEGREE = 2,
    VESTA_ORDERING_NATURAL = 3
};

typedef struct vesta_solver_options {
    uint64_t struct_size;
    vesta_method method;
    vesta_precision precision;
    vesta_ordering ordering;
    /**
     * Non-zero if there will be damping. QR of a wide matrix needs to know: without damping and
     * constant blocks it factors the transpose, for the solution of minimum norm. AUTO then takes
     * any damping to be enough for the normal equations, and does not refine their solution.
     */
    int32_t damped;
    /**
     * [column blocks] Lower groups are eliminated first; a group for each block gives a whole
     * ordering. A Schur method eliminates the lowest group (the points), no two blocks of which may
     * share a row. NULL lets Vesta choose.
     */
    const int32_t *elimination_groups;
    /** [column blocks] Non-zero leaves a block out of the problem: its part of x is zero. */
    const uint8_t *constant_blocks;
    const vesta_reference *reference; /**< Factors in Vesta's place. Needs a CPU context. */
    /**
     * QR calls a column dependent if its distance from the span of those it keeps is at most this
     * share of its norm, damping included. Below 1. The default is negative, and means 20 (rows +
     * columns) epsilon but at most 1e-10, or 1e-5 in single precision.
     */
    double rank_tolerance;
    /**
     * Non-zero makes QR return the least-squares solution of minimum norm at any rank and shape, as
     * a pseudo-inverse does. That costs nothing at full rank. Other methods ignore it.
     */
    int32_t minimum_norm;
    int32_t reserved; /**< Zero. */
} vesta_solver_options;

/**
 * D^2 = vector^2 + alpha * diag + beta,  where diag is the diagonal of J'J or of A. Use `vector`
 * alone for Ceres's damping, or `alpha` and `beta` for that of g2o, Theseus and PyPose.
 */
typedef struct vesta_damping {
    uint64_t struct_size;
    const double *vector; /**< [columns], or NULL. */
    double alpha;         /**< At least zero. */
    double beta;          /**< At least zero. */
    vesta_memory memory;  /**< Where `vector` lies. */
    int32_t reserved;     /**< Zero. */
} vesta_damping;

/** What b holds when the matrix is general. For a symmetric matrix the two are the same. */
typedef int32_t vesta_right_side;
enum {
    VESTA_RIGHT_SIDE_RESIDUAL = 0, /**< [rows] The b of min |J x - b|. */
    VESTA_RIGHT_SIDE_NORMAL = 1    /**< [columns] The g of (J'J + D^2) x = g. */
};

/** The defaults are one residual vector, with b and x in host memory. */
typedef struct vesta_solve_options {
    uint64_t struct_size;
    int64_t count;     /**< How many right-hand sides: the columns of b and of x. */
    int64_t b_leading; /**< From one column to the next; 0 means no gap. */
    int64_t x_leading;
    vesta_memory b_memory;
    vesta_memory x_memory;
    vesta_right_side right_side;
    int32_t reserved; /**< Zero. */
    /**
     * An iterative method stops at the first of these three; a direct one ignores them. This one is
     * the share of the residual that may be left, in the preconditioner's norm. The default is
     * 1e-14. Less than the square of FP64's epsilon, 5e-32, counts as that.
     */
    double tolerance;
    /**
     * For inexact steps: stop when an iteration lowers the quadratic model by less than this share
     * of the mean of all iterations. Ceres calls it eta, and uses 0.1. The default, 0, never does.
     */
    double forcing_tolerance;
    int64_t max_iterations; /**< 0 means 100, and 10 more for each of the `reduced_columns`. */
    /** MIXED may stop at this backward error. The default, 0, asks for DOUBLE's accuracy. */
    double refinement_tolerance;
} vesta_solve_options;

typedef struct vesta_solver_report {
    uint64_t struct_size;
    vesta_method method;       /**< The one in use: never AUTO. */
    vesta_precision precision; /**< The one in use: never AUTO. */
    vesta_ordering ordering;   /**< NATURAL if dense or iterative; AUTO if SuiteSparse chose it. */
    int32_t levels;            /**< The height of the elimination tree, in fronts. */
    int64_t eliminated_blocks; /**< Those eliminated ahead of the factorization. */
    int64_t reduced_columns;   /**< The order of the matrix that is left to factor or iterate on. */
    int64_t factor_nonzeros;   /**< In the whole factor, eliminated blocks included. */
    double factor_flops;       /**< To factor the matrix that is left. */
    /** The most device memory the solver holds, with one right-hand side, beside its matrix. */
    int64_t predicted_peak_bytes;
    int64_t predicted_fallback_bytes; /**< The same, if it falls back from MIXED. */
    /** Where the last factorization failed, in the caller's numbering; else -1. */
    int64_t failed_column;
    int64_t failed_block;
    double analyze_seconds;
    double factor_seconds; /**< Of the last call. */
    double solve_seconds;  /**< Of the last call. */
    int64_t rank;          /**< Of the last QR factorization, without constant blocks; else -1. */
    /** Of the last iterative solve, at its worst right-hand side; 0 for a direct method. */
    int64_t iterations;
    double relative_residual;
    vesta_fallback fallback;
    /** Of the last solve, at its worst right-hand side: the solves with the factor that it took. */
    int32_t refinement_steps;
    /** What they reached, in the system scaled to a unit diagonal. NaN if x was not refined. */
    double backward_error;
    char method_reason[256]; /**< Why AUTO took this method, for people to read; else empty. */
} vesta_solver_report;

VESTA_API void vesta_solver_options_init(vesta_solver_options *options, size_t size);
VESTA_API void vesta_damping_init(vesta_damping *damping, size_t size);
VESTA_API void vesta_solve_options_init(vesta_solve_options *options, size_t size);
VESTA_API void vesta_solver_report_init(vesta_solver_report *report, size_t size);

/** Names such as "dense-schur", "double" and "minimum-degree"; NULL past the last value. */
VESTA_API const char *vesta_method_name(vesta_method method);
VESTA_API const char *vesta_precision_name(vesta_precision precision);
VESTA_API const char *vesta_fallback_name(vesta_fallback fallback);
VESTA_API const char *vesta_ordering_name(vesta_ordering ordering);

/**
 * Makes a solver from the matrix's structure; no values are needed yet. The solver borrows the
 * matrix. The factor is allocated by the first factorization, so the report can be read first.
 *
 * @retval VESTA_OUT_OF_DEVICE_MEMORY  With AUTO, no method fits. The message says what is needed.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_analyze(vesta_matrix *matrix,
                                                            const vesta_solver_options *options,
                                                            vesta_solver **solver);
VESTA_API void vesta_solver_destroy(vesta_solver *solver);

/**
 * Factors the damped problem with the matrix's current values, and returns once the outcome is
 * known. Leave the values unchanged for as long as this factor is used. An iterative method factors
 * only its preconditioner.
 *
 * @param damping  NULL means D = 0.
 * @retval VESTA_NOT_POSITIVE_DEFINITE  Or singular to working precision. The report names a column
 *                                      and its block. The solver stays usable: raise the damping
 *                                      and call again.
 * @retval VESTA_RANK_DEFICIENT         From QR. The factor is usable: solving gives a least-squares
 *                                      solution, whose entries for dependent columns are zero or,
 *                                      with `minimum_norm` or from a factor of the transpose,
 *                                      whose norm is least.
 * @retval VESTA_NOT_FINITE             The message names the entry of the matrix or the damping.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_factor(vesta_solver *solver,
                                                           const vesta_damping *damping);

/**
 * Solves with the last factor, and returns once x is complete. x may be b itself.
 *
 * @retval VESTA_INVALID_STATE  There is no factor, or a Vesta call has changed the values since.
 * @retval VESTA_NOT_FINITE     An entry of b that x depends on is not finite, or x overflows.
 * @retval VESTA_NOT_CONVERGED  x is an iterative method's last iterate, or the unrefined answer if
 *                              EXTRA, or AUTO's six digits, was out of reach. From QR at deficient
 *                              rank, the solution of minimum norm was, and there is no x.
 * @retval VESTA_NOT_POSITIVE_DEFINITE  An iterative method found that out only now.
 *
 * A fallback factors again, and can end as vesta_solver_factor() can. After VESTA_RANK_DEFICIENT x
 * is a solution; after another numerical outcome no factor is left.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_solve(vesta_solver *solver, const double *b,
                                                          double *x,
                                                          const vesta_solve_options *options);

/**
 * The natural logarithm of det(J'J + D^2) or det(A + D^2), without constant blocks. Waits.
 * It makes MIXED fall back, since refinement cannot improve it.
 * @retval VESTA_UNSUPPORTED  The method is iterative.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_log_determinant(vesta_solver *solver,
                                                                    double *result);

/**
 * Stores how many columns the last QR factorization found dependent, and the first `capacity` of
 * them, in rising order and in host memory. A factor of the transpose finds rows instead.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_dependent_columns(const vesta_solver *solver,
                                                                      int64_t capacity,
                                                                      int64_t *columns,
                                                                      int64_t *count);

/**
 * Estimates the condition number, in the 2-norm, of A + D^2 or of J stacked on D, without constant
 * blocks. The estimate is low, seldom by more than a third, and costs 17 solves and products. It is
 * infinite at deficient rank. It waits, falls back and fails as the determinant does.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_solver_condition(vesta_solver *solver, double *result);

VESTA_API VESTA_NODISCARD vesta_status vesta_solver_get_report(const vesta_solver *solver,
                                                               vesta_solver_report *report);

#ifdef __cplusplus
}
#endif
#endif
