#ifndef VESTA_SOLVE_REFINE_CONDITION_H
#define VESTA_SOLVE_REFINE_CONDITION_H

#include "solve/method/method.h"

/* As vesta_solver_condition(), from a direct method's current factor, which is not MIXED. */
VESTA_NODISCARD vesta_status condition_estimate(linear_method *method, double *result);

#endif
