/* The weights and the loss of a residual group. After a failure the group is as it was. */
#pragma once

#include "models/model.h"

static inline int32_t numbers_in_a_weight(vesta_weighting weighting, int32_t rows)
{
    if (weighting == VESTA_WEIGHTS_INFORMATION)
        return rows * (rows + 1) / 2;
    return weighting == VESTA_WEIGHTS_DIAGONAL ? rows : 1;
}

VESTA_NODISCARD vesta_status weights_set(vesta_context *context, residual_group *group,
                                         vesta_weighting weighting, const double *weights,
                                         vesta_memory memory);

VESTA_NODISCARD vesta_status weights_set_loss(residual_group *group, vesta_loss loss, double scale);
