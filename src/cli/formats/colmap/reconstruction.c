/* The geometry of a reconstruction, by the rules of COLMAP's bundle_adjuster. */
#include "formats/colmap/reconstruction.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "formulas/models/poses.h"

static const double PI = 3.141592653589793;

void colmap_release(colmap_reconstruction *self)
{
    free(self->cameras.at);
    free(self->rigs.at);
    free(self->sensors.at);
    free(self->frames.at);
    free(self->data.at);
    free(self->images.at);
    free(self->names.at);
    free(self->keypoints.at);
    free(self->points.at);
    free(self->observations.at);
    *self = (colmap_reconstruction){0};
}

static void transform(const double pose[COLMAP_POSE], const double point[3], double result[3])
{
    quaternion_rotate(pose, point, result);
    for (int i = 0; i < 3; i++)
        result[i] += pose[4 + i];
}

void colmap_update_images(colmap_reconstruction *self)
{
    for (int64_t i = 0; i < self->images.count; i++) {
        colmap_image *image = &self->images.at[i];
        const double *rig_from_world = self->frames.at[image->frame].pose;
        if (image->sensor < 0) {
            memcpy(image->pose, rig_from_world, sizeof image->pose);
        } else if (self->sensors.at[image->sensor].has_pose) {
            const double *sensor_from_rig = self->sensors.at[image->sensor].pose;
            quaternion_multiply(sensor_from_rig, rig_from_world, image->pose);
            transform(sensor_from_rig, rig_from_world + 4, image->pose + 4);
        }
    }
}

static bool is_spherical(const colmap_camera *camera)
{
    return camera->model == VESTA_CAMERA_EQUIRECTANGULAR;
}

static bool is_behind(const colmap_reconstruction *self, const colmap_point *point,
                      colmap_observation seen)
{
    const colmap_image *image = &self->images.at[seen.image];
    double in_camera[3];
    transform(image->pose, point->position, in_camera);
    return in_camera[2] < DBL_EPSILON && !is_spherical(&self->cameras.at[image->camera]);
}

static bool any_is_behind(const colmap_reconstruction *self, int threads)
{
    bool any = false;
#pragma omp parallel for num_threads(threads) reduction(|| : any)
    for (int64_t p = 0; p < self->points.count; p++) {
        const colmap_point *point = &self->points.at[p];
        for (int64_t i = point->track.first; !any && i < point->track.end; i++)
            any = is_behind(self, point, self->observations.at[i]);
    }
    return any;
}

void colmap_drop_observations_behind_cameras(colmap_reconstruction *self, int threads)
{
    if (!any_is_behind(self, threads))
        return;
    colmap_observation *observations = self->observations.at;
    int64_t points = 0, kept = 0;
    for (int64_t p = 0; p < self->points.count; p++) {
        colmap_point point = self->points.at[p];
        const int64_t first = kept;
        for (int64_t i = point.track.first; i < point.track.end; i++) {
            if (is_behind(self, &point, observations[i]))
                colmap_keypoint_of(self, observations[i])->point_id = COLMAP_UNMATCHED;
            else
                observations[kept++] = observations[i];
        }
        if (kept - first >= 2 || kept - first == colmap_length(point.track)) {
            point.track = (colmap_range){first, kept};
            self->points.at[points++] = point;
        } else if (kept > first) {
            colmap_keypoint_of(self, observations[--kept])->point_id = COLMAP_UNMATCHED;
        }
    }
    self->points.count = points;
    self->observations.count = kept;
}

/* A panorama stretches its poles, so its error is an angle, counted in pixels of the equator. */
static double spherical_error(const colmap_camera *camera, const double point[3],
                              const double pixel[2])
{
    const double azimuth = 2 * PI * (pixel[0] / camera->parameters[0] - 0.5);
    const double elevation = PI * (0.5 - pixel[1] / camera->parameters[1]);
    const double ray[3] = {cos(elevation) * sin(azimuth), -sin(elevation),
                           cos(elevation) * cos(azimuth)};
    double normal[3];
    cross3(ray, point, normal);
    return atan2(sqrt(dot3(normal, normal)), dot3(ray, point)) * (double)camera->width / (2 * PI);
}

bool colmap_find_error(const colmap_reconstruction *self, const colmap_point *point,
                       colmap_observation seen, double *error)
{
    const colmap_image *image = &self->images.at[seen.image];
    const colmap_camera *camera = &self->cameras.at[image->camera];
    const double *pixel = colmap_keypoint_of(self, seen)->pixel;
    double in_camera[3], projection[2];
    transform(image->pose, point->position, in_camera);
    if (is_spherical(camera)) {
        *error = spherical_error(camera, in_camera, pixel);
        return true;
    }
    if (!vesta_camera_project(camera->model, camera->parameters, in_camera, projection))
        return false;
    const double x = projection[0] - pixel[0], y = projection[1] - pixel[1];
    *error = sqrt(x * x + y * y);
    return true;
}

int64_t colmap_update_errors(colmap_reconstruction *self, int threads)
{
    const double without_image = sqrt(DBL_MAX); /* COLMAP's value, which a text file can hold. */
    int64_t unseen = 0;
#pragma omp parallel for num_threads(threads) reduction(+ : unseen)
    for (int64_t p = 0; p < self->points.count; p++) {
        colmap_point *point = &self->points.at[p];
        double sum = 0;
        for (int64_t i = point->track.first; i < point->track.end; i++) {
            double error = 0;
            const bool has_image = colmap_find_error(self, point, self->observations.at[i], &error);
            sum += has_image && isfinite(error) ? error : without_image;
            unseen += !has_image;
        }
        point->error = sum > 0 ? sum / (double)colmap_length(point->track) : 0;
    }
    return unseen;
}
