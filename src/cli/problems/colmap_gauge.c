/*
 * In each component of the frames that points connect, one frame keeps its pose: the anchor.
 * Components that share a refined sensor have one scale between them. A scale follows from the
 * baseline of a rig that is held, or else from a ruler: the distance of one image from its anchor.
 */
#include "problems/colmap_gauge.h"

#include <stdlib.h>
#include <string.h>

#include "base/disjoint_sets.h"
#include "formulas/models/gauge_rules.h"
#include "formulas/models/similarity.h"
#include "support/arrays.h"

typedef struct ruler {
    const colmap_image *anchor, *image;
    double length;
    int32_t scale; /* The first frame that has it. */
} ruler;

typedef struct frame_facts {
    int64_t observations;
    const colmap_image *image; /* Of those that see points, the one with the lowest id. */
    /* These are of a component, and kept at its first frame. */
    int64_t total_observations, frame_count;
    const colmap_image *anchor;
    double anchor_pose[COLMAP_POSE]; /* Its frame's, before the solve. */
    bool must_move;
    similarity move;
    /* These are of a scale, and kept at the first frame that has it. */
    bool has_rig_baseline;
    ruler ruler; /* Of length 0 if there is none. */
} frame_facts;

struct colmap_gauge {
    colmap_reconstruction *scene;
    const colmap_usage *usage;
    frame_facts *frames;
    int32_t *scales; /* Disjoint sets of the frames, and then the sensors. */
};

static frame_facts *component_of(const colmap_gauge *self, int32_t frame)
{
    return &self->frames[self->usage->components[frame]];
}

static frame_facts *scale_of(const colmap_gauge *self, int64_t frame_or_sensor)
{
    return &self->frames[set_first(self->scales, (int32_t)frame_or_sensor)];
}

/* The point that `pose` takes to `target`. */
static void transform_back(const double pose[COLMAP_POSE], const double target[3], double point[3])
{
    const double offset[3] = {target[0] - pose[4], target[1] - pose[5], target[2] - pose[6]};
    quaternion_rotate_back(pose, offset, point);
}

static void find_centre(const double pose[COLMAP_POSE], double centre[3])
{
    transform_back(pose, (double[3]){0}, centre);
}

static double distance_between(const colmap_image *a, const colmap_image *b)
{
    double start[3], end[3];
    find_centre(a->pose, start);
    find_centre(b->pose, end);
    return gauge_baseline(start, end);
}

static void join_scales(colmap_gauge *self)
{
    const colmap_reconstruction *scene = self->scene;
    const int32_t frames = (int32_t)scene->frames.count;
    for (int32_t i = 0; i < frames + scene->sensors.count; i++)
        self->scales[i] =
            i < frames && self->usage->components[i] >= 0 ? self->usage->components[i] : i;
    for (int64_t i = 0; i < scene->images.count; i++) {
        const colmap_image *image = &scene->images.at[i];
        if (self->usage->observations[i] > 0 && colmap_has_refined_sensor(self->usage, image))
            sets_join(self->scales, image->frame, frames + image->sensor);
    }
}

static void describe_frames(colmap_gauge *self)
{
    const colmap_usage *usage = self->usage;
    for (int64_t i = 0; i < self->scene->images.count; i++) {
        if (usage->observations[i] == 0)
            continue;
        const colmap_image *image = &self->scene->images.at[i];
        frame_facts *frame = &self->frames[image->frame];
        frame_facts *component = component_of(self, image->frame);
        component->frame_count += !frame->image;
        component->total_observations += usage->observations[i];
        frame->observations += usage->observations[i];
        if (frame->image && !colmap_has_refined_sensor(usage, frame->image) &&
            !colmap_has_refined_sensor(usage, image) && distance_between(frame->image, image) > 0)
            scale_of(self, image->frame)->has_rig_baseline = true;
        if (!frame->image || image->id < frame->image->id)
            frame->image = image;
    }
}

static bool is_well_seen(const colmap_gauge *self, int32_t f)
{
    if (!self->frames[f].image)
        return false;
    const frame_facts *component = component_of(self, f);
    return gauge_is_well_observed(self->frames[f].observations, component->total_observations,
                                  component->frame_count);
}

/* COLMAP too holds the image with the lowest id. */
static void choose_anchors(colmap_gauge *self)
{
    for (int32_t f = 0; f < self->scene->frames.count; f++) {
        if (!is_well_seen(self, f))
            continue;
        frame_facts *component = component_of(self, f);
        if (!component->anchor || self->frames[f].image->id < component->anchor->id) {
            component->anchor = self->frames[f].image;
            memcpy(component->anchor_pose, self->scene->frames.at[f].pose,
                   sizeof component->anchor_pose);
        }
    }
}

static int compare_rulers(const void *left, const void *right)
{
    const ruler *a = left, *b = right;
    if (a->scale != b->scale)
        return a->scale < b->scale ? -1 : 1;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return (a->image > b->image) - (a->image < b->image);
}

static vesta_status choose_rulers(colmap_gauge *self)
{
    ruler *rulers = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(rulers, self->scene->images.count));
    int64_t count = 0;
    for (int64_t i = 0; i < self->scene->images.count; i++) {
        const colmap_image *image = &self->scene->images.at[i];
        if (self->usage->observations[i] == 0 || !is_well_seen(self, image->frame) ||
            scale_of(self, image->frame)->has_rig_baseline)
            continue;
        const colmap_image *anchor = component_of(self, image->frame)->anchor;
        rulers[count] = (ruler){anchor, image, distance_between(anchor, image),
                                set_first(self->scales, image->frame)};
        count += rulers[count].length > 0;
    }
    qsort(rulers, (size_t)count, sizeof *rulers, compare_rulers);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rulers[end].scale == rulers[first].scale)
            end++;
        self->frames[rulers[first].scale].ruler = rulers[first + gauge_ruler_place(end - first)];
    }
    free(rulers);
    return VESTA_OK;
}

vesta_status colmap_gauge_create(colmap_reconstruction *scene, const colmap_usage *usage,
                                 colmap_gauge **result)
{
    VESTA_TRY(ALLOCATE_ZEROS(*result, 1));
    colmap_gauge *self = *result;
    *self = (colmap_gauge){.scene = scene, .usage = usage};
    VESTA_TRY(ALLOCATE_ZEROS(self->frames, scene->frames.count));
    VESTA_TRY(ALLOCATE_ARRAY(self->scales, scene->frames.count + scene->sensors.count));
    join_scales(self);
    describe_frames(self);
    choose_anchors(self);
    return choose_rulers(self);
}

static double scale_back(const ruler *kept)
{
    const double length = kept->length > 0 ? distance_between(kept->anchor, kept->image) : 0;
    return length > 0 ? kept->length / length : 1;
}

/* The point of a frame's rig that follows the scene when that is scaled: a held camera's centre. */
static void find_pivot(const colmap_gauge *self, int32_t f, double pivot[3])
{
    const colmap_image *image = self->frames[f].image;
    if (image->sensor >= 0 && !colmap_has_refined_sensor(self->usage, image))
        find_centre(self->scene->sensors.at[image->sensor].pose, pivot);
    else
        pivot[0] = pivot[1] = pivot[2] = 0;
}

static void find_way_back(const colmap_gauge *self, frame_facts *component)
{
    const int32_t f = component->anchor->frame;
    const double *before = component->anchor_pose, *now = self->scene->frames.at[f].pose;
    similarity *way = &component->move;
    double pivot[3];
    find_pivot(self, f, pivot);
    transform_back(now, pivot, way->from);
    transform_back(before, pivot, way->to);
    quaternion_multiply((double[]){-before[0], -before[1], -before[2], before[3]}, now,
                        way->rotation);
    way->scale = scale_back(&scale_of(self, f)->ruler);
    component->must_move = way->scale != 1;
    for (int k = 0; k < COLMAP_POSE; k++)
        component->must_move |= now[k] != before[k];
}

static void move_frame(const colmap_gauge *self, int32_t f)
{
    const frame_facts *component = component_of(self, f);
    double *pose = self->scene->frames.at[f].pose;
    const double *turn = component->move.rotation;
    double pivot[3], in_world[3];
    find_pivot(self, f, pivot);
    transform_back(pose, pivot, in_world);
    similarity_apply(&component->move, in_world, in_world);
    quaternion_multiply((double[]){pose[0], pose[1], pose[2], pose[3]},
                        (double[]){-turn[0], -turn[1], -turn[2], turn[3]}, pose);
    quaternion_normalize(pose);
    quaternion_rotate(pose, in_world, pose + 4);
    for (int k = 0; k < 3; k++)
        pose[4 + k] = pivot[k] - pose[4 + k];
}

static void move_components(const colmap_gauge *self, int threads)
{
    const colmap_reconstruction *scene = self->scene;
    for (int32_t f = 0; f < scene->frames.count; f++) {
        if (self->frames[f].image && component_of(self, f)->must_move)
            move_frame(self, f);
    }
#pragma omp parallel for num_threads(threads)
    for (int64_t p = 0; p < scene->points.count; p++) {
        colmap_point *point = &scene->points.at[p];
        if (colmap_length(point->track) == 0)
            continue;
        const int32_t image = scene->observations.at[point->track.first].image;
        const frame_facts *component = component_of(self, scene->images.at[image].frame);
        if (component->must_move)
            similarity_apply(&component->move, point->position, point->position);
    }
}

void colmap_gauge_centre(colmap_gauge *self, int threads)
{
    for (int64_t f = 0; f < self->scene->frames.count; f++) {
        frame_facts *component = &self->frames[f];
        if (!component->anchor)
            continue;
        component->must_move = true;
        component->move = (similarity){.rotation = {0, 0, 0, 1}, .scale = 1};
        find_centre(component->anchor->pose, component->move.from);
    }
    move_components(self, threads);
    colmap_update_images(self->scene);
}

void colmap_gauge_restore(colmap_gauge *self, int threads)
{
    colmap_reconstruction *scene = self->scene;
    for (int64_t f = 0; f < scene->frames.count; f++) {
        if (self->frames[f].anchor)
            find_way_back(self, &self->frames[f]);
    }
    move_components(self, threads);
    for (int64_t f = 0; f < scene->frames.count; f++) {
        const frame_facts *component = &self->frames[f];
        if (component->anchor)
            memcpy(scene->frames.at[component->anchor->frame].pose, component->anchor_pose,
                   sizeof component->anchor_pose);
    }
    for (int64_t s = 0; s < scene->sensors.count; s++) {
        for (int k = 4; self->usage->sensor_is_refined[s] && k < COLMAP_POSE; k++)
            scene->sensors.at[s].pose[k] *= scale_of(self, scene->frames.count + s)->move.scale;
    }
    colmap_update_images(scene);
}

void colmap_gauge_destroy(colmap_gauge *self)
{
    if (!self)
        return;
    free(self->frames);
    free(self->scales);
    free(self);
}
