#pragma once

#include "base/linkage.h"
#include "vesta/kind.h"

BEGIN_C_LINKAGE

/* The same residual as vesta_bal_reprojection(), as a user would write it. */
const vesta_residual_kind *functor_camera(void);

END_C_LINKAGE
