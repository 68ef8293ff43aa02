/* Which poses of a COLMAP model a bundle adjustment holds. */
#pragma once

#include "formats/colmap/reconstruction.h"

typedef struct held_poses {
    /* For each pose, bit k holds entry k of its step: three of rotation, then three of translation.
     */
    uint32_t *frames, *sensors;
    /* What these follow from. */
    int64_t *observations; /* Of each image. */
    bool *camera_is_used;
} held_poses;

enum {
    WHOLE_POSE = 0x3f
};

/*
 * Holds what COLMAP does not refine, and what it takes to fix the gauge, but nothing that would
 * raise the least cost. Release `held` after a failure too.
 */
VESTA_NODISCARD vesta_status colmap_hold_poses(const colmap_reconstruction *scene, bool refine_rigs,
                                               held_poses *held);
void colmap_release_held(held_poses *held);
