/* Poses are few, and are worked on on the host. The points stay where they are. */
#include "vesta/detail/gauge.h"

#include "base/sort.h"
#include "formulas/models/gauge_rules.h"
#include "formulas/models/similarity.h"
#include "models/model.h"

#include <stdlib.h>
#include <string.h>

enum {
    POINT_GROUP,
    POSE_GROUP
};

enum {
    /* A scene moves as one if that takes no image this many times as far as the solve took any. */
    HARMLESS_MOVE = 10,
    /* Of a pose's step. */
    ALL_OF_A_POSE = 0x3f,
    FIRST_SHIFT = 0x8
};

typedef struct cameras {
    const double *poses;
    double (*centres)[3];
} cameras;

typedef struct candidate {
    double distance;
    int32_t image;
} candidate;

/* The images of one part, in ascending order. */
typedef struct scene_part {
    const int32_t *images;
    int32_t count;
    const int64_t *observations; /* By image. */
    candidate *candidates;       /* [count] scratch */
} scene_part;

typedef struct gauge_images {
    int32_t anchor, ruler; /* The second is -1 if all centres are one. */
} gauge_images;

static const double *pose_of(const cameras *self, int64_t image)
{
    return self->poses + image * SPATIAL_POSE;
}

static double distance_between(const double *a, const double *b)
{
    const double apart[3] = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return sqrt(dot3(apart, apart));
}

static vesta_status find_centres(cameras *self, int32_t count, arena *host)
{
    VESTA_TRY(ARENA_ARRAY(host, self->centres, count));
    double rotation[4];
    for (int32_t i = 0; i < count; i++)
        read_centre(false, pose_of(self, i), rotation, self->centres[i]);
    return VESTA_OK;
}

static int compare_candidates(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->distance == b->distance)
        return a->image - b->image;
    return a->distance < b->distance ? -1 : 1;
}

static gauge_images choose_images(const cameras *placed, scene_part part)
{
    int64_t total = 0, found = 0;
    for (int32_t k = 0; k < part.count; k++)
        total += part.observations[part.images[k]];
    int32_t anchor = -1;
    for (int32_t k = 0; k < part.count; k++) {
        const int32_t image = part.images[k];
        if (!gauge_is_well_observed(part.observations[image], total, part.count))
            continue;
        anchor = anchor < 0 ? image : anchor;
        const double distance = gauge_baseline(placed->centres[anchor], placed->centres[image]);
        if (distance > 0)
            part.candidates[found++] = (candidate){distance, image};
    }
    qsort(part.candidates, (size_t)found, sizeof *part.candidates, compare_candidates);
    return (gauge_images){anchor, found > 0 ? part.candidates[gauge_ruler_place(found)].image : -1};
}

/* One call of vesta_detail_restore_gauge(). */
typedef struct restoration {
    vesta_model *model;
    int32_t images;
    const int64_t *observations;
    cameras noted, solved;
    double *poses;         /* The result. */
    int32_t *members;      /* [images] */
    candidate *candidates; /* [images] */
    arena host, memory;
} restoration;

static vesta_status read_poses(restoration *self)
{
    const vesta_model *model = self->model;
    const int64_t first = model->parameters[POSE_GROUP].first_value;
    const int64_t values = (int64_t)self->images * SPATIAL_POSE;
    self->noted.poses = model->noted_values + first;
    self->solved.poses = model->values + first;
    VESTA_TRY(CONTEXT_MIRROR(model->context, &self->host, self->noted.poses, values));
    VESTA_TRY(CONTEXT_MIRROR(model->context, &self->host, self->solved.poses, values));
    VESTA_TRY(find_centres(&self->noted, self->images, &self->host));
    VESTA_TRY(find_centres(&self->solved, self->images, &self->host));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->members, self->images));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->candidates, self->images));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->poses, values));
    memcpy(self->poses, self->solved.poses, (size_t)bytes_of_doubles(values));
    return VESTA_OK;
}

/* Sets the resulting poses of some images, and returns the move that their points must make. */
static similarity move_images(restoration *self, const int32_t *images, int32_t count)
{
    const cameras *noted = &self->noted, *solved = &self->solved;
    const gauge_images by =
        choose_images(noted, (scene_part){images, count, self->observations, self->candidates});
    similarity back = {.scale = 1};
    memcpy(back.from, solved->centres[by.anchor], sizeof back.from);
    memcpy(back.to, noted->centres[by.anchor], sizeof back.to);
    const double length = by.ruler < 0 ? 0 : distance_between(solved->centres[by.ruler], back.from);
    if (length > 0)
        back.scale = distance_between(noted->centres[by.ruler], back.to) / length;
    const double *kept = pose_of(noted, by.anchor);
    quaternion_multiply((const double[]){-kept[0], -kept[1], -kept[2], kept[3]},
                        pose_of(solved, by.anchor), back.rotation);
    quaternion_normalize(back.rotation);

    for (int32_t k = 0; k < count; k++)
        similarity_move_camera(&back, false, pose_of(solved, images[k]),
                               self->poses + (int64_t)images[k] * SPATIAL_POSE);
    memcpy(self->poses + (int64_t)by.anchor * SPATIAL_POSE, kept, SPATIAL_POSE * sizeof *kept);
    return back;
}

/* Moves the model's points, and gives it the resulting poses. */
static vesta_status store(restoration *self, const similarity *moves, int32_t move_count,
                          const int32_t *point_parts)
{
    vesta_model *model = self->model;
    backend *device = model->context->device;
    const int64_t points = model->parameters[POINT_GROUP].blocks.count;
    VESTA_TRY(CONTEXT_MIRROR(model->context, &self->memory, moves, move_count));
    if (point_parts)
        VESTA_TRY(CONTEXT_MIRROR(model->context, &self->memory, point_parts, points));
    VESTA_TRY(backend_copy(device, model->values + model->parameters[POSE_GROUP].first_value,
                           self->poses, bytes_of_doubles((int64_t)self->images * SPATIAL_POSE)));
    VESTA_TRY(device->models->move_points(
        device, points, (point_moves){moves, point_parts, model->noted_values, model->values}));
    return device->runtime->synchronize(device);
}

/* A pose whose translation has not changed is unobserved. */
static vesta_status restore_as_one(restoration *self, int32_t *needs_parts)
{
    int32_t moving = 0;
    for (int32_t i = 0; i < self->images; i++)
        if (distance_between(pose_of(&self->noted, i) + 4, pose_of(&self->solved, i) + 4) > 0)
            self->members[moving++] = i;
    if (moving == 0)
        return VESTA_OK;
    const similarity back = move_images(self, self->members, moving);
    double by_solve = 0, in_all = 0, centre[3];
    for (const int32_t *image = self->members; image < self->members + moving; image++) {
        const double *start = self->noted.centres[*image], *end = self->solved.centres[*image];
        similarity_apply(&back, end, centre);
        by_solve = fmax(by_solve, distance_between(end, start));
        in_all = fmax(in_all, distance_between(centre, start));
    }
    *needs_parts = in_all > HARMLESS_MOVE * by_solve;
    return *needs_parts ? VESTA_OK : store(self, &back, 1, NULL);
}

static vesta_status restore_parts(restoration *self, const int32_t *image_parts,
                                  const int32_t *point_parts)
{
    const int32_t images = self->images;
    int32_t *keys = NULL, *starts = NULL;
    similarity *moves = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, keys, images));
    VESTA_TRY(ARENA_ARRAY(&self->host, starts, images + 2));
    VESTA_TRY(ARENA_ARRAY(&self->host, moves, images));
    for (int32_t i = 0; i < images; i++)
        keys[i] = image_parts[i] < 0 ? images : image_parts[i];
    sort_by_counting(images, keys, images + 1, starts, self->members);
    for (int32_t part = 0; part < images; part++) {
        const int32_t count = starts[part + 1] - starts[part];
        moves[part] =
            count > 0 ? move_images(self, self->members + starts[part], count) : (similarity){0};
    }
    return store(self, moves, images, point_parts);
}

static vesta_status restore(vesta_model *model, const int64_t *counts, const int32_t *image_parts,
                            const int32_t *point_parts, int32_t *needs_parts)
{
    restoration self = {.model = model,
                        .images = (int32_t)model->parameters[POSE_GROUP].blocks.count,
                        .observations = counts,
                        .memory = device_arena(model->context->device)};
    *needs_parts = false;
    vesta_status status = read_poses(&self);
    if (status == VESTA_OK)
        status = image_parts ? restore_parts(&self, image_parts, point_parts)
                             : restore_as_one(&self, needs_parts);
    arena_release(&self.memory);
    arena_release(&self.host);
    return status;
}

vesta_status vesta_detail_restore_gauge(vesta_model *model, const int64_t *counts,
                                        const int32_t *image_parts, const int32_t *point_parts,
                                        int32_t *needs_parts)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE(model->noted_values, "no gauge has been noted");
    RETURN_IN_CONTEXT(model->context,
                      restore(model, counts, image_parts, point_parts, needs_parts));
}

static vesta_status note(vesta_model *model)
{
    const parameter_group *poses = &model->parameters[POSE_GROUP];
    const int64_t count = poses->first_value + poses->blocks.count * SPATIAL_POSE;
    if (!model->noted_values)
        VESTA_TRY(ARENA_ARRAY(&model->memory, model->noted_values, count));
    return backend_copy(model->context->device, model->noted_values, model->values,
                        bytes_of_doubles(count));
}

vesta_status vesta_detail_note_gauge(vesta_model *model)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE(model->parameter_groups > POSE_GROUP &&
                      model->parameters[POINT_GROUP].blocks.size == 3 &&
                      model->parameters[POSE_GROUP].blocks.manifold == VESTA_MANIFOLD_CAMERA_POSE,
                  "a gauge needs a group of points and then one of camera poses");
    RETURN_IN_CONTEXT(model->context, note(model));
}

/* The ruler holds the coordinate of its translation that the scale changes most. */
static vesta_status hold(cameras placed, scene_part part, arena *host, uint32_t *held)
{
    int32_t *all = NULL;
    VESTA_TRY(find_centres(&placed, part.count, host));
    VESTA_TRY(ARENA_ARRAY(host, part.candidates, part.count));
    VESTA_TRY(ARENA_ARRAY(host, all, part.count));
    for (int32_t i = 0; i < part.count; i++) {
        all[i] = i;
        held[i] = 0;
    }
    part.images = all;
    const gauge_images by = choose_images(&placed, part);
    held[by.anchor] = ALL_OF_A_POSE;
    if (by.ruler < 0)
        return VESTA_OK;
    double in_world[3], baseline[3];
    for (int k = 0; k < 3; k++)
        in_world[k] = placed.centres[by.ruler][k] - placed.centres[by.anchor][k];
    quaternion_rotate(pose_of(&placed, by.ruler), in_world, baseline);
    int longest = 0;
    for (int k = 1; k < 3; k++)
        longest = fabs(baseline[k]) > fabs(baseline[longest]) ? k : longest;
    held[by.ruler] = (uint32_t)FIRST_SHIFT << longest;
    return VESTA_OK;
}

vesta_status vesta_detail_hold_gauge(int32_t images, const double *poses, const int64_t *counts,
                                     uint32_t *held)
{
    VESTA_REQUIRE(images > 0, "a gauge needs an image");
    arena host = {0};
    const vesta_status status =
        hold((cameras){.poses = poses}, (scene_part){.count = images, .observations = counts},
             &host, held);
    arena_release(&host);
    return status;
}
