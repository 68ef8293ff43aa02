/* The strategy: what kind of step to ask for next, and how the radius follows the steps. */
#pragma once

#include "nonlinear/steps/step.h"

typedef struct trust_region {
    const vesta_minimize_options *options;
    double radius;        /* For the next damped step; the damping is its inverse. */
    double length;        /* For the next dogleg; 0 if the steps are damped ones. */
    double newton_radius; /* At which a dogleg factors. */
    double shrink;        /* What the radius is divided by at the next rejection. */
    int32_t retreats;
    int32_t poor_steps; /* Those that fell short of a good quality. */
    int32_t undershot_steps;
    bool may_be_careful;
    bool careful;       /* The problem has shown that it needs careful steps. */
    bool started_small; /* The radius started below 1, and no rejection has kept it there. */
} trust_region;

trust_region trust_region_start(const vesta_minimize_options *options, bool may_be_careful);

/* The next step, but for the fall that is negligible. */
step_request trust_region_request(const trust_region *self);

/* Its radius, as the caller's strategy means it. */
double trust_region_size(const trust_region *self);

/* Sets the radius after a step. Each of the next four takes its place in a special case. */
void trust_region_follow(trust_region *self, const step_result *step);

/* After a step that was too short to judge, from a radius that started small. */
void trust_region_widen(trust_region *self);

/* After a careful step that has made progress where the region's own steps did not. */
void trust_region_adopt(trust_region *self, const step_result *step);

/* After checks that made no progress. */
void trust_region_resume(trust_region *self, const step_result *last_check);

/* After a step that lowered the cost but went much too far. False if no shorter one is worth it. */
bool trust_region_retreat(trust_region *self, const step_result *step);

/* Whether the radius is so small that any step is lost in rounding. */
bool trust_region_has_collapsed(const trust_region *self);
