/*
 * How the images are chosen that keep a bundle's gauge, in the library and in the tool. The anchor
 * keeps its pose, and the ruler keeps its distance from the anchor.
 */
#pragma once

#include "formulas/models/poses.h"

#include <stdbool.h>
#include <stdint.h>

/* Whether one of `count` images, with `total` observations between them, may be anchor or ruler. */
static inline bool gauge_is_well_observed(int64_t observations, int64_t total, int64_t count)
{
    /* An image with this many times fewer observations than the mean is too loose to go by. */
    const int64_t weak_ratio = 10;
    return observations * weak_ratio * count >= total;
}

/* The distance between two centres, or 0 where it is only their rounding. */
static inline double gauge_baseline(const double from[3], const double to[3])
{
    /* Two centres that are closer than this share of their distance from the origin are one. */
    const double rounding = 1e-13;
    const double length = hypot(hypot(to[0] - from[0], to[1] - from[1]), to[2] - from[2]);
    return length > rounding * sqrt(dot3(from, from)) ? length : 0;
}

/*
 * The ruler's place among `count` candidates in order of baseline. The upper quartile is far, yet
 * no image that was registered far astray.
 */
static inline int64_t gauge_ruler_place(int64_t count)
{
    return 3 * (count - 1) / 4;
}
