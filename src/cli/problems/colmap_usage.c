#include "problems/colmap_usage.h"

#include <stdlib.h>

#include "base/disjoint_sets.h"
#include "support/arrays.h"

static void follow_tracks(colmap_usage *self, const colmap_reconstruction *scene, int32_t *sets)
{
    for (int32_t f = 0; f < scene->frames.count; f++)
        sets[f] = f;
    for (int64_t p = 0; p < scene->points.count; p++) {
        const colmap_range track = scene->points.at[p].track;
        int32_t first = -1;
        for (int64_t i = track.first; i < track.end; i++) {
            const int32_t image = scene->observations.at[i].image;
            const int32_t frame = scene->images.at[image].frame;
            self->observations[image]++;
            first = first < 0 ? frame : first;
            if (sets[frame] != sets[first])
                sets_join(sets, first, frame);
        }
    }
}

static vesta_status find_components(colmap_usage *self, const colmap_reconstruction *scene)
{
    int32_t *sets = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(sets, scene->frames.count));
    follow_tracks(self, scene, sets);
    for (int64_t f = 0; f < scene->frames.count; f++)
        self->components[f] = -1;
    for (int64_t i = 0; i < scene->images.count; i++) {
        const colmap_image *image = &scene->images.at[i];
        if (self->observations[i] > 0) {
            self->components[image->frame] = set_first(sets, image->frame);
            self->camera_is_used[image->camera] = true;
        }
    }
    free(sets);
    return VESTA_OK;
}

/* As in COLMAP, a rig is held if its reference sees nothing, as when that is an IMU. */
static void find_refined_sensors(colmap_usage *self, const colmap_reconstruction *scene)
{
    for (int64_t i = 0; i < scene->images.count; i++) {
        const colmap_image *image = &scene->images.at[i];
        if (image->sensor < 0 || self->observations[i] == 0)
            continue;
        const colmap_rig *rig = &scene->rigs.at[scene->frames.at[image->frame].rig];
        const int32_t reference = scene->sensors.at[rig->sensors.first].camera;
        self->sensor_is_refined[image->sensor] = reference >= 0 && self->camera_is_used[reference];
    }
}

vesta_status colmap_usage_find(const colmap_reconstruction *scene, bool refine_rigs,
                               colmap_usage *self)
{
    *self = (colmap_usage){0};
    VESTA_TRY(ALLOCATE_ZEROS(self->observations, scene->images.count));
    VESTA_TRY(ALLOCATE_ZEROS(self->camera_is_used, scene->cameras.count));
    VESTA_TRY(ALLOCATE_ZEROS(self->sensor_is_refined, scene->sensors.count));
    VESTA_TRY(ALLOCATE_ARRAY(self->components, scene->frames.count));
    VESTA_TRY(find_components(self, scene));
    if (refine_rigs)
        find_refined_sensors(self, scene);
    return VESTA_OK;
}

void colmap_usage_release(colmap_usage *self)
{
    free(self->observations);
    free(self->camera_is_used);
    free(self->sensor_is_refined);
    free(self->components);
    *self = (colmap_usage){0};
}
