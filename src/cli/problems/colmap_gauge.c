/*
 * Reprojection errors do not change when a scene is moved, turned or scaled. So each component of
 * the frames that points connect holds one frame, its anchor. Components that share a sensor which
 * is refined have one scale between them. A scale is fixed by one coordinate of the frame that is
 * farthest from its anchor, unless the baseline of a rig that is held has fixed it already.
 */
#include "problems/colmap_gauge.h"

#include <stdlib.h>

#include "base/disjoint_sets.h"
#include "formulas/models/poses.h"
#include "support/arrays.h"

enum {
    FIRST_TRANSLATION = 3,
    /* A frame with this many times fewer observations than the mean would hold the rest loosely. */
    WEAK_FRAME_RATIO = 10
};

/* Two centres that are closer than this share of their distance from the origin are one. */
static const double CENTRE_ROUNDING = 1e-13;

typedef struct frame_facts {
    int64_t observations;
    const colmap_image *image; /* The one that stands for the frame; NULL if none sees a point. */
    /* The next three are of a component, and kept at its first frame. */
    int64_t total_observations, frame_count;
    const colmap_image *anchor;
    /* The rest is of a scale, and kept at the first frame that has it. */
    bool has_rig_baseline;
    double longest_baseline;
    uint32_t *scale_holder, scale_bit;
} frame_facts;

typedef struct gauge {
    const colmap_reconstruction *scene;
    held_poses *held;
    frame_facts *frames;
    int32_t *components; /* Disjoint sets of the frames. */
    int32_t *scales;     /* Disjoint sets of the frames, and then the sensors. */
} gauge;

static void connect_frames(gauge *self)
{
    const colmap_reconstruction *scene = self->scene;
    for (int32_t f = 0; f < scene->frames.count; f++)
        self->components[f] = f;
    for (int64_t p = 0; p < scene->points.count; p++) {
        const colmap_range track = scene->points.at[p].track;
        int32_t first = -1;
        for (int64_t i = track.first; i < track.end; i++) {
            const int32_t image = scene->observations.at[i].image;
            const int32_t frame = scene->images.at[image].frame;
            self->held->observations[image]++;
            if (first < 0)
                first = frame;
            else if (self->components[frame] != self->components[first])
                sets_join(self->components, first, frame);
        }
    }
}

/* As in COLMAP, a rig is held if its reference sees nothing, as when that is an IMU. */
static void hold_sensors(gauge *self, bool refine_rigs)
{
    const colmap_reconstruction *scene = self->scene;
    for (int64_t s = 0; s < scene->sensors.count; s++)
        self->held->sensors[s] = WHOLE_POSE;
    for (int64_t i = 0; i < scene->images.count; i++)
        self->held->camera_is_used[scene->images.at[i].camera] |= self->held->observations[i] > 0;
    for (int64_t i = 0; refine_rigs && i < scene->images.count; i++) {
        const colmap_image *image = &scene->images.at[i];
        if (image->sensor < 0 || self->held->observations[i] == 0)
            continue;
        const colmap_rig *rig = &scene->rigs.at[scene->frames.at[image->frame].rig];
        const int32_t reference = scene->sensors.at[rig->sensors.first].camera;
        if (reference >= 0 && self->held->camera_is_used[reference])
            self->held->sensors[image->sensor] = 0;
    }
}

static bool has_free_sensor(const gauge *self, const colmap_image *image)
{
    return image->sensor >= 0 && self->held->sensors[image->sensor] != WHOLE_POSE;
}

static void join_scales(gauge *self)
{
    const colmap_reconstruction *scene = self->scene;
    const int32_t frames = (int32_t)scene->frames.count;
    for (int32_t i = 0; i < frames + scene->sensors.count; i++)
        self->scales[i] = i < frames ? set_first(self->components, i) : i;
    for (int64_t i = 0; i < scene->images.count; i++) {
        const colmap_image *image = &scene->images.at[i];
        if (self->held->observations[i] > 0 && has_free_sensor(self, image))
            sets_join(self->scales, image->frame, frames + image->sensor);
    }
}

static frame_facts *component_of(const gauge *self, int32_t frame)
{
    return &self->frames[set_first(self->components, frame)];
}

static frame_facts *scale_of(const gauge *self, int32_t frame)
{
    return &self->frames[set_first(self->scales, frame)];
}

static void centre_of_pose(const double pose[COLMAP_POSE], double centre[3])
{
    quaternion_rotate_back(pose, (double[]){-pose[4], -pose[5], -pose[6]}, centre);
}

/* The point of an image's rig that moves with the scene when that is scaled. */
static const double *centred_pose(const gauge *self, const colmap_image *image)
{
    return has_free_sensor(self, image) ? self->scene->frames.at[image->frame].pose : image->pose;
}

/* From the centre of one pose to that of another, in the world. Returns 0 if they are one. */
static double find_baseline(const double *from, const double *to, double baseline[3])
{
    double start[3], end[3];
    centre_of_pose(from, start);
    centre_of_pose(to, end);
    for (int i = 0; i < 3; i++)
        baseline[i] = end[i] - start[i];
    const double length = sqrt(dot3(baseline, baseline));
    return length > CENTRE_ROUNDING * sqrt(dot3(start, start)) ? length : 0;
}

static void describe_frames(gauge *self)
{
    for (int64_t i = 0; i < self->scene->images.count; i++) {
        if (self->held->observations[i] == 0)
            continue;
        const colmap_image *image = &self->scene->images.at[i];
        frame_facts *frame = &self->frames[image->frame];
        frame_facts *component = component_of(self, image->frame);
        component->frame_count += !frame->image;
        component->total_observations += self->held->observations[i];
        frame->observations += self->held->observations[i];
        double baseline[3];
        if (frame->image && find_baseline(centred_pose(self, frame->image),
                                          centred_pose(self, image), baseline) > 0)
            scale_of(self, image->frame)->has_rig_baseline = true;
        if (!frame->image || image->id < frame->image->id)
            frame->image = image;
    }
}

static bool is_well_seen(const gauge *self, int32_t f)
{
    const frame_facts *component = component_of(self, f);
    return self->frames[f].image && self->frames[f].observations * WEAK_FRAME_RATIO >=
                                        component->total_observations / component->frame_count;
}

/* COLMAP too holds the image with the lowest id. */
static void choose_anchors(gauge *self)
{
    for (int32_t f = 0; f < self->scene->frames.count; f++) {
        frame_facts *component = component_of(self, f);
        const colmap_image *image = self->frames[f].image;
        if (is_well_seen(self, f) && (!component->anchor || image->id < component->anchor->id))
            component->anchor = image;
    }
}

/* Offers to fix a scale by the coordinate of `pose` that a change of scale moves most. */
static void offer_baseline(frame_facts *scale, const double *from, const double *to,
                           const double *pose, uint32_t *held)
{
    double baseline[3], in_pose[3];
    const double length = find_baseline(from, to, baseline);
    if (length <= scale->longest_baseline)
        return;
    quaternion_rotate(pose, baseline, in_pose);
    int axis = 0;
    for (int i = 1; i < 3; i++)
        axis = fabs(in_pose[i]) > fabs(in_pose[axis]) ? i : axis;
    scale->longest_baseline = length;
    scale->scale_holder = held;
    scale->scale_bit = 1U << (FIRST_TRANSLATION + axis);
}

static void choose_scale_holders(gauge *self)
{
    const colmap_reconstruction *scene = self->scene;
    for (int32_t f = 0; f < scene->frames.count; f++) {
        if (is_well_seen(self, f))
            offer_baseline(scale_of(self, f), centred_pose(self, component_of(self, f)->anchor),
                           centred_pose(self, self->frames[f].image), scene->frames.at[f].pose,
                           &self->held->frames[f]);
    }
    /* A rig that stands still has no baseline but its own. */
    for (int64_t i = 0; i < scene->images.count; i++) {
        const colmap_image *image = &scene->images.at[i];
        frame_facts *scale = scale_of(self, image->frame);
        if (self->held->observations[i] > 0 && has_free_sensor(self, image) && !scale->scale_holder)
            offer_baseline(scale, scene->frames.at[image->frame].pose, image->pose, image->pose,
                           &self->held->sensors[image->sensor]);
    }
}

static void hold_frames(gauge *self)
{
    for (int32_t f = 0; f < self->scene->frames.count; f++) {
        const frame_facts *frame = &self->frames[f];
        if (!frame->image || frame->image == component_of(self, f)->anchor)
            self->held->frames[f] = WHOLE_POSE;
        if (frame->scale_holder && !frame->has_rig_baseline)
            *frame->scale_holder |= frame->scale_bit;
    }
}

static vesta_status hold_poses(gauge *self, bool refine_rigs)
{
    const colmap_reconstruction *scene = self->scene;
    VESTA_TRY(ALLOCATE_ZEROS(self->held->frames, scene->frames.count));
    VESTA_TRY(ALLOCATE_ARRAY(self->held->sensors, scene->sensors.count));
    VESTA_TRY(ALLOCATE_ZEROS(self->held->observations, scene->images.count));
    VESTA_TRY(ALLOCATE_ZEROS(self->frames, scene->frames.count));
    VESTA_TRY(ALLOCATE_ARRAY(self->components, scene->frames.count));
    VESTA_TRY(ALLOCATE_ARRAY(self->scales, scene->frames.count + scene->sensors.count));
    VESTA_TRY(ALLOCATE_ZEROS(self->held->camera_is_used, scene->cameras.count));
    connect_frames(self);
    hold_sensors(self, refine_rigs);
    join_scales(self);
    describe_frames(self);
    choose_anchors(self);
    choose_scale_holders(self);
    hold_frames(self);
    return VESTA_OK;
}

vesta_status colmap_hold_poses(const colmap_reconstruction *scene, bool refine_rigs,
                               held_poses *held)
{
    *held = (held_poses){0};
    gauge self = {.scene = scene, .held = held};
    const vesta_status status = hold_poses(&self, refine_rigs);
    free(self.frames);
    free(self.components);
    free(self.scales);
    return status;
}

void colmap_release_held(held_poses *held)
{
    free(held->frames);
    free(held->sensors);
    free(held->observations);
    free(held->camera_is_used);
}
