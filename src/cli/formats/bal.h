/* The text format of "Bundle Adjustment in the Large". */
#pragma once

#include "formats/text.h"

BEGIN_C_LINKAGE

enum {
    BAL_CAMERA_SIZE = 9, /* Rotation vector, translation, focal length, two radial terms. */
    BAL_POINT_SIZE = 3
};

typedef struct bal_problem {
    int64_t cameras;
    int64_t points;
    int64_t observations;
    int32_t *camera_of; /* [observations] */
    int32_t *point_of;  /* [observations] */
    double *pixels;     /* [2 * observations] */
    double *parameters; /* [bal_parameter_count()] Every camera, then every point. */
} bal_problem;

static inline int64_t bal_parameter_count(const bal_problem *bundle)
{
    return BAL_CAMERA_SIZE * bundle->cameras + BAL_POINT_SIZE * bundle->points;
}

static inline double *bal_points(const bal_problem *bundle)
{
    return bundle->parameters + BAL_CAMERA_SIZE * bundle->cameras;
}

/* On failure these leave `bundle` empty, and error_message() has the file, line and cause. */
VESTA_NODISCARD vesta_status bal_read(const char *path, bal_problem *bundle);
VESTA_NODISCARD vesta_status bal_parse(text *input, bal_problem *bundle);

VESTA_NODISCARD vesta_status bal_write(const char *path, const bal_problem *bundle);
void bal_release(bal_problem *bundle);

END_C_LINKAGE
