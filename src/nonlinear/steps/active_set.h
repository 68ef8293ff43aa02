/* The damped step that is best within the bounds. */
#pragma once

#include "nonlinear/steps/damped.h"

/*
 * Leaves it in the linearization's step, with or without bounds. If the search ends early, the
 * step still lies within them and lowers the model, and the result is marked `blocked`.
 */
VESTA_NODISCARD vesta_status active_set_find(attempt *self);
