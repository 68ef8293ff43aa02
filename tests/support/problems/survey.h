/*
 * A small nonlinear problem with a known answer: planar poses sight landmarks. A pose is stored as
 * (x, y, cos, sin) and moves by (x, y, angle), so it needs a `plus`. The first pose is constant.
 */
#pragma once

#include "vesta/vesta.h"

enum {
    SURVEY_POSES = 5,
    SURVEY_LANDMARKS = 12,
    SURVEY_SIGHTINGS = SURVEY_POSES * SURVEY_LANDMARKS,
    SURVEY_PARAMETERS = 4 * SURVEY_POSES + 2 * SURVEY_LANDMARKS
};

typedef struct survey {
    vesta_context *context;
    vesta_problem problem;
    double truth[SURVEY_PARAMETERS];
    double start[SURVEY_PARAMETERS];
    double sightings[SURVEY_SIGHTINGS][2]; /* Exact, until a test spoils some. */
    double cauchy_scale;                   /* Used if the problem has cost terms. */
} survey;

/* Lives in scratch memory; the caller destroys problem.jacobian. */
survey *survey_create(vesta_context *context, vesta_memory memory);

double survey_cost(const survey *self, const double *parameters);
