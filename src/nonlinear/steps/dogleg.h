/* Steps of a given length, made from the steepest descent and the step of Gauss-Newton. */
#pragma once

#include "nonlinear/steps/damped.h"

/*
 * Leaves a step of at most the request's `length` in the linearization. The first one from a point
 * factors, at the request's radius or, if that breaks down, at a smaller one.
 */
VESTA_NODISCARD vesta_status dogleg_find(attempt *self);
