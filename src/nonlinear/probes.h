/* Questions about the present point that the rules for stopping and for undoing a step ask. */
#pragma once

#include "nonlinear/steps/linearization.h"

/* What a change of each parameter by its own size means, in the units of the cost. */
typedef struct weighted_sizes {
    double squares; /* The sum of (x_j |J_j|)^2. */
    double slope;   /* The sum of |x_j g_j|, for the gradient g. */
} weighted_sizes;

/* Evaluates the cost with the parameters changed in their last bits. Overwrites the step. */
VESTA_NODISCARD vesta_status probe_last_bits(linearization *self, double *cost);

/* Overwrites the damping. */
VESTA_NODISCARD vesta_status probe_weigh(linearization *self, const point_numbers *point,
                                         weighted_sizes *weighted);

/* Whether each entry of the step is at most a share of the way so far. Overwrites the damping. */
VESTA_NODISCARD vesta_status probe_has_settled(linearization *self, double share, bool *settled);

/* Keeps the column norms in `spare`, and tells after an update whether one has all but vanished,
 * beyond the factor `fall` by which the cost has. */
VESTA_NODISCARD vesta_status probe_remember_columns(linearization *self);
VESTA_NODISCARD vesta_status probe_has_lost_column(linearization *self, double fall, bool *lost);
