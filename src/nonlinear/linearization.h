/* The vectors of Levenberg-Marquardt, on the device. Each call here returns only a few numbers. */
#ifndef VESTA_NONLINEAR_LINEARIZATION_H
#define VESTA_NONLINEAR_LINEARIZATION_H

#include "nonlinear/evaluator.h"
#include "solve/iterative/conjugate_gradients.h"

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

/* Sums of squares, each term weighted by its column's squared norm: so in the units of the cost. */
typedef struct weighted_sizes {
    double parameters;
    double travel; /* The way from the start. */
} weighted_sizes;

typedef struct linearization {
    vesta_matrix *jacobian;
    backend *device;
    arena host, memory;
    evaluator evaluator;
    vesta_solver *solver;
    double *parameters, *trial; /* [parameter_count] the best point, and the one being tried */
    double *descent;            /* [columns] -J'r */
    double *target;             /* [rows] -r; NULL unless the solver prefers it to `descent` */
    double *norms;              /* [columns] squared */
    double *peak_norms, *initial_norms; /* [columns] as in a damping_rule */
    double *travel;                     /* [columns] the sum of the steps taken */
    double *damping, *step;             /* [columns] */
    conjugate_solver conjugate; /* For careful steps. Between solves its vectors are free. */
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

/* Sets `damping` for a radius. */
VESTA_NODISCARD vesta_status linearization_damp(linearization *self, double radius);

/* Evaluates the cost at the end of the step, and what the linear model expects there. */
VESTA_NODISCARD vesta_status linearization_try_step(linearization *self, trial_numbers *numbers);

/* Evaluates only the cost there, which is NaN if a callback rejects the point. */
VESTA_NODISCARD vesta_status linearization_try_cost(linearization *self, double *cost);

/* Overwrites the damping. */
VESTA_NODISCARD vesta_status linearization_weigh(linearization *self, const point_numbers *point,
                                                 weighted_sizes *sizes);

/* Makes the trial point the best one. */
VESTA_NODISCARD vesta_status linearization_accept(linearization *self);

/* Before an acceptance, keeps what the next two need. That lasts until the next step is solved. */
VESTA_NODISCARD vesta_status linearization_remember(linearization *self);

/* Whether the update after the acceptance has all but lost a column of the Jacobian. */
VESTA_NODISCARD vesta_status linearization_has_lost_column(linearization *self, bool *lost);

/* Undoes the acceptance, after which an update is due. */
VESTA_NODISCARD vesta_status linearization_go_back(linearization *self);

#endif
