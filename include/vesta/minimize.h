/**
 * Levenberg-Marquardt for  min |r(x)|^2 / 2,  over callbacks on the host or on the device.
 * docs/minimize.md explains its steps, and when it stops.
 */
#ifndef VESTA_MINIMIZE_H
#define VESTA_MINIMIZE_H

#include "vesta/solver.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One request to evaluate. Every array lies in the problem's `memory`. */
typedef struct vesta_evaluation {
    uint64_t struct_size;
    const double *parameters; /**< [parameter_count] */
    double *residuals;        /**< [rows] */
    /**
     * The values of the Jacobian with respect to the step, in the matrix's layout; NULL when only
     * the cost is wanted. Entries that a callback never writes are zero.
     */
    double *jacobian;
    double *costs; /**< [cost_terms]; NULL if there are none. */
    void *stream;  /**< Device callbacks queue their work here, and need not wait. */
} vesta_evaluation;

/**
 * A callback returns VESTA_OK, or VESTA_NOT_FINITE to reject a trial point (a cost that is not
 * finite does the same). Any other status ends the minimization and is returned from it.
 */
typedef struct vesta_problem {
    uint64_t struct_size;
    vesta_matrix *jacobian;  /**< A general matrix. Gives the structure; its values are replaced. */
    int64_t parameter_count; /**< 0 means the Jacobian's columns; another count needs `plus`. */
    /**
     * With 0 the cost is |r|^2 / 2. For a robust loss, `evaluate` fills this many terms whose sum
     * is the cost, and weights the residuals and the Jacobian so that J'r is its gradient.
     */
    int64_t cost_terms;
    /**
     * [column blocks] Non-zero makes a block's steps zero, and leaves it out of the parameter
     * tolerance. `plus` hides which parameters those are, so with both that rule is off.
     */
    const uint8_t *constant_blocks;
    vesta_status (*evaluate)(void *user, const vesta_evaluation *evaluation);
    /** result = parameters moved by `step` [columns] along a manifold. NULL adds them. */
    vesta_status (*plus)(void *user, const double *parameters, const double *step, double *result,
                         void *stream);
    void *user;
    vesta_memory memory; /**< Where the callbacks read and write. */
    int32_t reserved;    /**< Zero. */
} vesta_problem;

/** Iteration 0 is the starting point. */
typedef struct vesta_progress {
    uint64_t struct_size;
    int32_t iteration;
    int32_t accepted;     /**< Whether this step was taken. */
    double cost;          /**< At the best point so far. */
    double gradient_norm; /**< The largest entry, at that point. */
    double step_norm;
    double step_quality; /**< The fall in cost over the fall that the linear model predicted. */
    double radius;       /**< For the next step; the damping is its inverse. */
    double seconds;      /**< Since vesta_minimize() began. */
    int64_t linear_iterations; /**< For this step; 0 with a direct method. */
} vesta_progress;

typedef struct vesta_minimize_options {
    uint64_t struct_size;
    const vesta_solver_options *solver; /**< Name constant blocks in the problem, not here. */
    /** Steps, rejected ones included; 0 only evaluates the start. Default 100. */
    int32_t max_iterations;
    /**
     * With the default, -1, each column's damping scales with that column. Ceres's limits on the
     * damping apply with 1, relative to 1 + the column's norm at the start, and with 0, absolutely.
     */
    int32_t jacobi_scaling;
    double max_seconds; /**< Checked between steps; 0 for no limit. */
    /**
     * A tolerance of 0 or more stops as soon as it is met, as in Ceres. A negative one is not set,
     * which is the default of all three. While any is not set, the minimization also stops at a
     * minimum that further steps confirm, to the share |function_tolerance| of the cost.
     */
    double function_tolerance;  /**< On a step's relative change of the cost. Default -1e-6. */
    double gradient_tolerance;  /**< On the gradient's largest entry. Default -1. */
    double parameter_tolerance; /**< On |step| / |parameters|. Default -1. */
    /**
     * The inverse of the first damping. Default 1e4. From a start below 1, a step that meets the
     * function or parameter tolerance multiplies the radius by 10 and does not stop, until the
     * radius reaches 1 or a longer step is rejected.
     */
    double initial_radius;
    /** Called after every iteration. Returning non-zero cancels. */
    int32_t (*progress)(void *user, const vesta_progress *progress);
    void *progress_user;
    /**
     * How inexact an iterative method's steps may be, as in a solve. With 0 they are exact. AUTO
     * iterates only when no factor fits in memory. Default 0.1.
     */
    double forcing_tolerance;
    /**
     * For a step, which is then tried as it is. At least 1. Default 500. A solve that confirms a
     * minimum may take ten times as many.
     */
    int64_t max_linear_iterations;
    double refinement_tolerance; /**< For steps in MIXED, as in a solve. Default 1e-10. */
} vesta_minimize_options;

typedef int32_t vesta_stop_reason;
enum {
    VESTA_STOP_FAILURE = 0,
    VESTA_STOP_FUNCTION_TOLERANCE = 1,  /**< Or a minimum was confirmed. */
    VESTA_STOP_GRADIENT_TOLERANCE = 2,  /**< Or the gradient is zero. */
    VESTA_STOP_PARAMETER_TOLERANCE = 3, /**< Or only rounding or noise is left to fit. */
    VESTA_STOP_MAX_ITERATIONS = 4,
    VESTA_STOP_MAX_SECONDS = 5,
    VESTA_STOP_CANCELLED = 6
};

typedef struct vesta_minimize_summary {
    uint64_t struct_size;
    vesta_stop_reason stop_reason;
    vesta_method method; /**< The one that solved the steps. */
    vesta_precision precision;
    int32_t iterations;
    int32_t accepted_steps;
    int32_t failed_factorizations; /**< Each was answered with more damping. */
    double initial_cost;
    double final_cost;
    double analyze_seconds;  /**< Allocation included. */
    double jacobian_seconds; /**< Evaluating residuals with the Jacobian, and the gradient. */
    double factor_seconds;
    double solve_seconds;
    double cost_seconds; /**< Evaluating trial points. */
    double total_seconds;
    int64_t linear_iterations; /**< Over all steps. */
    int32_t refinement_steps;  /**< Over all steps. */
    vesta_fallback fallback;   /**< If any, `precision` is the one that the last steps had. */
    char method_reason[256];   /**< As in the solver's report. */
} vesta_minimize_summary;

VESTA_API void vesta_problem_init(vesta_problem *problem, size_t size);
VESTA_API void vesta_minimize_options_init(vesta_minimize_options *options, size_t size);
VESTA_API void vesta_minimize_summary_init(vesta_minimize_summary *summary, size_t size);

/** A name such as "function-tolerance"; NULL past the last value. */
VESTA_API const char *vesta_stop_reason_name(vesta_stop_reason reason);

/**
 * Minimizes from `parameters`, and leaves the best point found there, on failure too. Reaching an
 * iteration or time limit is VESTA_OK; the summary tells which rule stopped it.
 *
 * @param memory   Where `parameters` lies; it need not be where the callbacks work.
 * @param summary  May be NULL.
 * @retval VESTA_CANCELLED      The progress callback asked to stop.
 * @retval VESTA_NOT_FINITE     The starting cost, or the Jacobian at an accepted point, is not.
 *                              Or the starting cost underflows.
 * @retval VESTA_NOT_CONVERGED  No step lowers the cost, but the point is not confirmed as a
 *                              minimum: as with a wrong Jacobian, or a cost that is not smooth.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_minimize(const vesta_problem *problem,
                                                      const vesta_minimize_options *options,
                                                      double *parameters, vesta_memory memory,
                                                      vesta_minimize_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
