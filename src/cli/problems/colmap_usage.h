/* Which parts of a COLMAP model its observations reach, and so a bundle adjustment moves. */
#pragma once

#include "formats/colmap/reconstruction.h"

typedef struct colmap_usage {
    int64_t *observations; /* Of each image. */
    bool *camera_is_used, *sensor_is_refined;
    /* For each frame, the first of those that points connect it to; -1 if it sees none. */
    int32_t *components;
} colmap_usage;

/* Release `self` after a failure too. */
VESTA_NODISCARD vesta_status colmap_usage_find(const colmap_reconstruction *scene, bool refine_rigs,
                                               colmap_usage *self);
void colmap_usage_release(colmap_usage *self);

static inline bool colmap_has_refined_sensor(const colmap_usage *self, const colmap_image *image)
{
    return image->sensor >= 0 && self->sensor_is_refined[image->sensor];
}
