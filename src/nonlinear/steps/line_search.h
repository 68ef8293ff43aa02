/* Ceres's way with bounds: a step that ignores them is projected, and shortened until it gains. */
#pragma once

#include "nonlinear/steps/step.h"

/*
 * After the whole step, of this slope, has been tried. Leaves a shorter one and its end in the
 * linearization, or else the whole one again. The predicted fall stays that of the whole step.
 */
VESTA_NODISCARD vesta_status line_search_shorten(step_solver *self, double slope,
                                                 step_result *result);
