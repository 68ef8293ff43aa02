/* The vectors of Levenberg-Marquardt, on the device. Each call here returns only a few numbers. */
#ifndef VESTA_NONLINEAR_LINEARIZATION_H
#define VESTA_NONLINEAR_LINEARIZATION_H

#include "nonlinear/evaluator.h"

typedef struct point_numbers {
    double cost;
    double gradient_norm;  /* the largest entry */
    double largest_column; /* squared norm; shows whether the Jacobian is finite */
    double parameter_squares;
} point_numbers;

typedef struct trial_numbers {
    double cost;
    double slope;     /* step . descent */
    double curvature; /* |J step|^2 */
    double step_squares;
} trial_numbers;

typedef struct linearization {
    vesta_matrix *jacobian;
    backend *device;
    arena host, memory;
    evaluator evaluator;
    vesta_solver *solver;
    double refinement_tolerance;
    double *parameters, *trial; /* [parameter_count] the best point, and the one being tried */
    double *descent;            /* [columns] -J'r */
    double *target;             /* [rows] -r; NULL unless the solver prefers it to `descent` */
    double *norms;              /* [columns] squared */
    double *initial_norms;      /* [columns] NULL without Jacobi scaling */
    double *damping, *step;     /* [columns] */
    int32_t *free_columns;      /* NULL without constant blocks */
    point_numbers *point;       /* device memory */
    trial_numbers *outcome;     /* device memory */
    bool counts_constants;      /* `plus` hides which parameters to leave out of their norm. */
    bool started;
} linearization;

/* May stop part-way: linearization_release() accepts that. The problem outlives the result. */
VESTA_NODISCARD vesta_status linearization_init(linearization *self, const vesta_problem *problem,
                                                const vesta_minimize_options *options);
void linearization_release(linearization *self);

/* Evaluates the Jacobian and the gradient at `parameters`. */
VESTA_NODISCARD vesta_status linearization_update(linearization *self, point_numbers *numbers);

VESTA_NODISCARD vesta_status linearization_factor(linearization *self, double radius);

/* An iterative method stops early by these two. Stores how many iterations it took. */
VESTA_NODISCARD vesta_status linearization_solve(linearization *self, double forcing_tolerance,
                                                 int64_t max_iterations, int64_t *iterations);

/* Evaluates the cost at the end of the step, and what the linear model expects there. */
VESTA_NODISCARD vesta_status linearization_try_step(linearization *self, trial_numbers *numbers);

/* Makes the trial point the best one. */
void linearization_accept(linearization *self);

#endif
