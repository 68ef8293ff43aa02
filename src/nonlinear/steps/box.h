/* Bounds on the parameters, and the limits that they set on a step from the present point. */
#pragma once

#include "nonlinear/objective/objective.h"

typedef struct box {
    box_arrays arrays; /* Without bounds, zeros. */
    const objective *problem;
    double reach; /* The share of the way to a bound that a step may go. */
} box;

static inline bool has_bounds(parameter_bounds bounds)
{
    return bounds.lower || bounds.upper;
}

/* Whether steps are found within the limits. Otherwise only their ends are projected. */
static inline bool box_limits_steps(const box *self)
{
    return self->arrays.below != NULL;
}

/* For bounds in host memory. As in Ceres, the largest double is no bound. */
bool bounds_restrict(parameter_bounds bounds, int64_t index);

/* The first of `count` pairs in host memory that no number lies between, or -1. */
int64_t bounds_find_empty(parameter_bounds bounds, int64_t count);

/* The device memory that box_init() takes, at most. */
int64_t box_bytes(int64_t parameter_count, int64_t columns);

/* The bounds are in host memory, and outlive the box. Moves the parameters inside. */
VESTA_NODISCARD vesta_status box_init(box *self, const objective *problem, parameter_bounds bounds,
                                      bool limits_steps, arena *device, double *parameters);

/* Queues one of the passes of backend/bounds.h. */
VESTA_NODISCARD vesta_status box_apply(const box *self, box_pass_kind kind, double number,
                                       const double *x, double *y);

/* Sets the limits for steps from a point, and holds the columns that the descent presses there. */
VESTA_NODISCARD vesta_status box_move_to(const box *self, const double *parameters,
                                         const double *descent);

/* Returns to the zero step, and to the columns that are held there. */
VESTA_NODISCARD vesta_status box_restart(const box *self, const double *descent);

/* These do nothing where they do not apply. `step` has led to the point, or is NULL. */
VESTA_NODISCARD vesta_status box_project(const box *self, const double *step, double *point);
VESTA_NODISCARD vesta_status box_zero_held(const box *self, double *x);
VESTA_NODISCARD vesta_status box_damp_held(const box *self, const double *norms, double *damping);

/* Makes steps stop a little short of the bounds. False if they do already, or have no limits. */
bool box_keep_inside(box *self);
