/*
 * The residuals of the chordal relaxation, which stand in for a relative pose or a prior on a pose
 * and have its shape. A pose's unknown is a vector x, in the first entries of its step: the cosine
 * and sine of its angle, or row `variant` of its rotation matrix. An edge that measures the
 * rotation Z asks for  x_to = Z x_from  in the plane, and for  x_to = Z' x_from  in space.
 *
 * A planar block holds x in place of its position. A spatial one holds a quaternion, which may be
 * zero for x = 0.
 */
#pragma once

#include "base/linkage.h"
#include "vesta/kind.h"

BEGIN_C_LINKAGE

/* Replaces the code of such a kind. */
void chordal_substitute(vesta_residual_kind *kind, int32_t is_prior, int32_t row);

END_C_LINKAGE
