/* The bundle adjustment of a COLMAP model, as COLMAP's bundle_adjuster poses it. */
#pragma once

#include "problems/problem.h"

/* problem_read() for a folder. */
VESTA_NODISCARD vesta_status colmap_problem_read(const arguments *asked, problem **result);
