/*
 * A solver is the public face of three objects, none of which calls back into it: a choice, which
 * makes the other two from the pattern; a method, which factors and solves; and a refiner, which
 * answers for the method's accuracy. The solver checks arguments, and fills the report on request.
 */
#pragma once

#include "solve/choice/qr_fallback.h"

struct vesta_solver {
    method_choice choice;
    linear_method method;
    refiner refiner;
    qr_fallback *qr;     /* NULL unless AUTO may go on to QR. */
    refiner *in_use;     /* The one above, or QR's while that has the current factor. */
    bool has_covariance; /* Even without a factor of its own: a covariance can make one. */
    /* What the half solves gather by, in device memory. NULL until the first of them. */
    int32_t *to_steps, *from_steps;
    int64_t step_count;
    int64_t predicted_peak_bytes, predicted_fallback_bytes;
    double analyze_seconds, factor_seconds, solve_seconds;
};

/* vesta_solver_analyze(), with complete options. */
VESTA_NODISCARD vesta_status solver_create(vesta_matrix *matrix,
                                           const vesta_solver_options *options, solver_use use,
                                           vesta_solver **solver);

/* The same for a solver of zeros, which may stop part-way, and the reverse, in the context. */
VESTA_NODISCARD vesta_status solver_init(vesta_solver *self, vesta_matrix *matrix,
                                         const vesta_solver_options *options, solver_use use);
void solver_release(vesta_solver *self);

/*
 * If AUTO took QR for the sake of dense rows, chooses again among the Cholesky methods and repeats
 * the last factorization. A failure leaves the solver as it was.
 */
VESTA_NODISCARD vesta_status solver_require_cholesky(vesta_solver *self);

vesta_solver_report solver_report(const vesta_solver *self);

/* May replace the squared damping, which is NULL for none, by another array. */
typedef struct shift_filter {
    vesta_status (*apply)(void *data, const double **shift); /* NULL leaves it alone. */
    void *data;
} shift_filter;

/*
 * vesta_solver_factor(), with a say in the damping. A caller with a filter judges the factor
 * itself, and the usual checks wait until something else uses it.
 */
VESTA_NODISCARD vesta_status solver_factor(vesta_solver *solver, const vesta_damping *damping,
                                           shift_filter filter);

/* Answers a failure of the method in use by going on to QR, where AUTO may and that helps. */
VESTA_NODISCARD vesta_status solver_try_qr(vesta_solver *self, vesta_status failure);

/* VESTA_INVALID_STATE unless there is a factor of the current values. Makes checks that are due. */
VESTA_NODISCARD vesta_status solver_ready_factor(vesta_solver *self);

/* The same, for a result that comes from a direct factor alone, which refinement cannot improve. */
VESTA_NODISCARD vesta_status solver_ready_unrefined_factor(vesta_solver *self);

/* Checks all that the options say of b and x, and replaces leading dimensions of 0. */
VESTA_NODISCARD vesta_status solver_check_sides(const double *b, int64_t b_length, const double *x,
                                                int64_t x_length, vesta_solve_options *sides);
