/* Bundle adjustment with the camera of the BAL problems. */
#pragma once

#include "formats/bal.h"
#include "models/model.h"

BEGIN_C_LINKAGE

/*
 * The column blocks are the cameras, then the points. Each observation is a row block with a
 * point's cell and a camera's; among the values, all the points' cells come first.
 */
VESTA_NODISCARD vesta_status bundle_create(vesta_context *context, bal_problem *problem,
                                           robust_loss loss, model **result);

/* Adds to error_message() the first observation whose point has no finite pixel, if any. */
void bundle_explain_not_finite(const bal_problem *problem);

END_C_LINKAGE
