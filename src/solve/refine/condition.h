#pragma once

#include "solve/method/method.h"

/* As vesta_solver_condition(), from a direct method's current factor, which is not MIXED. */
VESTA_NODISCARD vesta_status condition_estimate(linear_method *method, double *result);
