/**
 * Trust-region methods for  min |r(x)|^2 / 2,  with or without bounds on x, over callbacks on the
 * host or on the device. docs/minimize.md explains their steps, and when they stop.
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
    /**
     * [parameter_count] In host memory; NULL or an infinity for none. Equal bounds hold a
     * parameter. The start is moved inside, and `evaluate` sees no point outside. Constant blocks
     * ignore their bounds.
     */
    const double *lower_bounds, *upper_bounds;
    /**
     * [parameter_count] In host memory. For each bounded parameter, the column whose step `plus`
     * adds to it. Only bounds beside a `plus` need it, and not with `follow_ceres`.
     */
    const int32_t *parameter_columns;
} vesta_problem;

/** Iteration 0 is the starting point. */
typedef struct vesta_progress {
    uint64_t struct_size;
    int32_t iteration;
    int32_t accepted;     /**< Whether this step was taken. */
    double cost;          /**< At the present point: the best, unless steps are non-monotonic. */
    double gradient_norm; /**< The largest entry there, as `gradient_tolerance` measures it. */
    double step_norm;
    double step_quality; /**< The fall in cost over the fall that the linear model predicted. */
    double radius;       /**< For the next step. */
    double seconds;      /**< Since vesta_minimize() began. */
    int64_t linear_iterations; /**< For this step; 0 with a direct method. */
    double gradient_length;    /**< The Euclidean norm that goes with `gradient_norm`. */
    double trial_cost;         /**< At the end of this step, taken or not; NaN if there is none. */
    int32_t valid; /**< Whether a step was found that the linear model expects to gain. */
    int32_t line_search_steps; /**< How often this step was shortened. */
} vesta_progress;

/** How a step is made to fit the radius. */
typedef int32_t vesta_strategy;
enum {
    VESTA_STRATEGY_LEVENBERG_MARQUARDT = 0, /**< The damping is the inverse of the radius. */
    /** Powell's: the radius bounds the step, with each entry scaled by its column's norm. */
    VESTA_STRATEGY_DOGLEG = 1,
    /** The best such step in the plane of the gradient and the step of Gauss-Newton. */
    VESTA_STRATEGY_SUBSPACE_DOGLEG = 2
};

/** What a line search fits to the costs that it has seen. */
typedef int32_t vesta_interpolation;
enum {
    VESTA_INTERPOLATION_BISECTION = 0,
    VESTA_INTERPOLATION_QUADRATIC = 1,
    VESTA_INTERPOLATION_CUBIC = 2 /**< Evaluates the Jacobian at the points that fail. */
};

/** Armijo's backtracking along a step that is projected onto the bounds. */
typedef struct vesta_line_search {
    int32_t max_steps;                 /**< 0 for no search. Default 20. */
    vesta_interpolation interpolation; /**< Default CUBIC. */
    double sufficient_decrease;        /**< As a share of the slope. Default 1e-4. */
    /** Each try is between these shares of the one before. Defaults 1e-3 and 0.6. */
    double min_share, max_share;
    double min_step; /**< The search gives up below this largest entry. Default 1e-9. */
} vesta_line_search;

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
    double function_tolerance; /**< On a step's relative change of the cost. Default -1e-6. */
    /**
     * On the largest entry of the gradient g, less what points out of the bounds. On a manifold,
     * where this is set, it is on that of  x - plus(x, -g).  Default -1.
     */
    double gradient_tolerance;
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
     * iterates only on a model that is a large bundle, or when no factor fits in memory. Above 1,
     * one iteration meets it. Default 0.1.
     */
    double forcing_tolerance;
    /**
     * For a step, which is then tried as it is. At least 1. Default 500. A solve that confirms a
     * minimum may take ten times as many.
     */
    int64_t max_linear_iterations;
    double refinement_tolerance;   /**< For steps in MIXED, as in a solve. Default 1e-10. */
    int64_t min_linear_iterations; /**< Before the forcing tolerance applies. Default 0. */
    vesta_strategy strategy;       /**< The doglegs ignore the forcing tolerance. */
    /**
     * With 0, the default, each step that is taken lowers the cost. Otherwise a step is also judged
     * against an earlier, higher cost, which is renewed after this many steps without a new best.
     */
    int32_t nonmonotonic_steps;
    double min_radius; /**< No step is tried at or below it. Default 1e-32. */
    double max_radius; /**< 0, the default, leaves it to rounding. Checks of a minimum exceed it. */
    double min_step_quality; /**< A step is taken if its quality is above this. Default 1e-3. */
    /** With a `jacobi_scaling` of 0 or 1, the limits on a column's squared norm. 1e-6 and 1e32. */
    double min_diagonal, max_diagonal;
    /** So many steps in a row that are not valid end in failure. 0, the default, is no limit. */
    int32_t max_invalid_steps;
    /**
     * Non-zero takes Ceres's steps and stops where it does, even where that is no minimum. Steps
     * ignore the bounds, and are then projected and shortened by the `line_search`. The gradient is
     * always x - plus(x, -g), projected, and a step is measured between its ends. One that meets a
     * tolerance is not taken. It needs all three tolerances set, and a `jacobi_scaling` of 0 or 1.
     */
    int32_t follow_ceres;
    vesta_line_search line_search; /**< For bounds with `follow_ceres`. */
} vesta_minimize_options;

typedef int32_t vesta_stop_reason;
enum {
    VESTA_STOP_FAILURE = 0,
    VESTA_STOP_FUNCTION_TOLERANCE = 1,  /**< Or a minimum was confirmed. */
    VESTA_STOP_GRADIENT_TOLERANCE = 2,  /**< Or the gradient is zero. */
    VESTA_STOP_PARAMETER_TOLERANCE = 3, /**< Or only rounding or noise is left to fit. */
    VESTA_STOP_MAX_ITERATIONS = 4,
    VESTA_STOP_MAX_SECONDS = 5,
    VESTA_STOP_CANCELLED = 6,
    VESTA_STOP_MIN_RADIUS = 7 /**< Only with `follow_ceres`, or a `min_radius` above the default. */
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
    double gradient_norm, gradient_length; /**< At the point returned, as in the progress. */
    int64_t line_search_steps;             /**< Over all steps. */
} vesta_minimize_summary;

VESTA_API void vesta_problem_init(vesta_problem *problem, size_t size);
VESTA_API void vesta_minimize_options_init(vesta_minimize_options *options, size_t size);
VESTA_API void vesta_minimize_summary_init(vesta_minimize_summary *summary, size_t size);

/** Names such as "function-tolerance" and "subspace-dogleg"; NULL past the last value. */
VESTA_API const char *vesta_stop_reason_name(vesta_stop_reason reason);
VESTA_API const char *vesta_strategy_name(vesta_strategy strategy);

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
 *                              Or `max_invalid_steps` was reached.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_minimize(const vesta_problem *problem,
                                                      const vesta_minimize_options *options,
                                                      double *parameters, vesta_memory memory,
                                                      vesta_minimize_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
