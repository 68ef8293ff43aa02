/* Robust losses, as Ceres defines them, for the host and the device. */
#pragma once

#include <math.h>

#include "base/formula.h"

typedef enum loss_kind {
    LOSS_NONE,
    LOSS_HUBER,
    LOSS_CAUCHY
} loss_kind;

typedef struct robust_loss {
    loss_kind kind;
    double scale; /* The length of a residual at which the loss leaves the square. */
} robust_loss;

/*
 * Gives the cost rho(s) / 2 of a residual whose squared length is s, and returns the weight
 * sqrt(rho'(s)) for it and its Jacobian. Both losses have rho'' <= 0, where a correction for the
 * curvature could make the model indefinite, so there is none.
 */
INLINED_FORMULA double loss_weight(robust_loss loss, double s, double *cost)
{
    const double knee = loss.scale * loss.scale;
    if (loss.kind == LOSS_HUBER && s > knee) {
        const double length = sqrt(s);
        *cost = loss.scale * length - 0.5 * knee;
        return sqrt(loss.scale / length);
    }
    if (loss.kind == LOSS_CAUCHY) {
        *cost = 0.5 * knee * log1p(s / knee);
        return sqrt(knee / (knee + s));
    }
    *cost = 0.5 * s;
    return 1;
}
