/* Robust losses, as Ceres defines them. */
#pragma once

#include "backend/models.h"
#include "base/formula.h"

/*
 * Gives the cost rho(s) / 2 of a residual whose squared length is s, and returns rho'(s), whose
 * root weights it and its Jacobian. Every loss here has rho'' <= 0, where a correction for the
 * curvature could make the linear model indefinite, so there is none.
 */
INLINED_FORMULA double loss_slope(robust_loss loss, double s, double *cost)
{
    const double knee = loss.scale * loss.scale;
    *cost = s / 2;
    if (loss.kind == VESTA_LOSS_NONE || !isfinite(s))
        return 1;
    if (loss.kind == VESTA_LOSS_HUBER) {
        if (s <= knee)
            return 1;
        const double length = sqrt(s);
        *cost = loss.scale * length - knee / 2;
        return loss.scale / length;
    }
    const double share = s / knee;
    if (loss.kind == VESTA_LOSS_CAUCHY) {
        *cost = knee / 2 * log1p(share);
        return 1 / (1 + share);
    }
    if (loss.kind == VESTA_LOSS_SOFT_L1) {
        const double root = sqrt(1 + share);
        *cost = s / (1 + root);
        return 1 / root;
    }
    if (loss.kind == VESTA_LOSS_TUKEY) {
        *cost = share < 1 ? s / 2 * (1 - share + share * share / 3) : knee / 6;
        return share < 1 ? (1 - share) * (1 - share) : 0;
    }
    *cost = loss.scale / 2 * atan2(s, loss.scale);
    return 1 / (1 + s * share);
}
