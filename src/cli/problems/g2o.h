/* A g2o file as a model. */
#pragma once

#include "formats/text.h"
#include "problems/problem.h"

BEGIN_C_LINKAGE

/* The result does not refer to `input`. Destroy it after a failure too. */
VESTA_NODISCARD vesta_status g2o_problem_parse(text *input, problem **result);

END_C_LINKAGE
