/*
 * The BAL camera and its Jacobian, for the host and the device. With rotation vector w, translation
 * t, focal length f and radial terms k1 and k2, a point X is seen at
 *
 *     P = R(w) X + t,    p = -(P_x, P_y) / P_z,    pixel = f (1 + k1 |p|^2 + k2 |p|^4) p.
 *
 * Far from the origin, the least turn of a camera sweeps every point out of its image unless t
 * makes up for it, and the minimum lies in a narrow valley that curves. So a camera may have an
 * origin c of its own, and then  P = R(w) (X - c) + t.
 */
#pragma once

#include "formats/bal.h"
#include "formulas/models/poses.h"
#include "models/loss.h"
#include "vesta/minimize.h"

enum {
    POINT_CELL = 2 * BAL_POINT_SIZE,
    CAMERA_CELL = 2 * BAL_CAMERA_SIZE
};

/* What all the observations of a camera share. Aligned so that a device loads it in pairs. */
typedef struct __attribute__((aligned(16))) camera_frame {
    double rotation[9]; /* By rows. */
    double origin[3], translation[3];
    double focal, k1, k2;
    double left_jacobian[9]; /* L, by rows: R(w + d) = R(L d) R(w) to first order. */
} camera_frame;

/* The arrays lie where the context computes. */
typedef struct bundle_data {
    int64_t cameras;
    int64_t observations;
    const int32_t *camera_of;
    const int32_t *point_of;
    const double *pixels;
    const double *origins; /* [3 cameras], or NULL for zeros */
    camera_frame *frames;  /* [cameras] */
    robust_loss loss;
} bundle_data;

/* I + a [w] + b [w]^2,  where [w] is the matrix of the cross product with w. */
INLINED_FORMULA void rodrigues_series(const double *w, double a, double b, double *matrix)
{
    const double cross[9] = {0, -w[2], w[1], w[2], 0, -w[0], -w[1], w[0], 0};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            matrix[3 * i + j] = a * cross[3 * i + j] + b * w[i] * w[j];
        matrix[3 * i + i] += 1 - b * dot3(w, w);
    }
}

/* A NULL origin is that of the world. */
INLINED_FORMULA void camera_prepare(const double *camera, const double *origin, camera_frame *frame)
{
    /* Below this the terms that the series leave out are smaller than rounding. */
    const double smallest_square = 1e-8;
    const double square = dot3(camera, camera);
    double a = 1 - square / 6;
    double b = 0.5 - square / 24;
    double c = 1.0 / 6;
    if (square > smallest_square) {
        const double angle = sqrt(square);
        const double half_sine = sin(angle / 2);
        a = sin(angle) / angle;
        b = 2 * half_sine * half_sine / square;
        c = (1 - a) / square;
    }
    rodrigues_series(camera, a, b, frame->rotation);
    rodrigues_series(camera, b, c, frame->left_jacobian);
    for (int i = 0; i < 3; i++) {
        frame->origin[i] = origin ? origin[i] : 0;
        frame->translation[i] = camera[3 + i];
    }
    frame->focal = camera[6];
    frame->k1 = camera[7];
    frame->k2 = camera[8];
}

INLINED_FORMULA void bundle_prepare_camera(const bundle_data *data, const double *parameters,
                                           int64_t i)
{
    camera_prepare(parameters + BAL_CAMERA_SIZE * i, data->origins ? data->origins + 3 * i : NULL,
                   &data->frames[i]);
}

typedef struct projection {
    double rotated[3]; /* R (X - c) */
    double minus_inverse_depth;
    double p[2];
    double square; /* |p|^2 */
    double distortion;
} projection;

INLINED_FORMULA projection camera_project(const camera_frame *frame, const double *point)
{
    const double offset[3] = {point[0] - frame->origin[0], point[1] - frame->origin[1],
                              point[2] - frame->origin[2]};
    projection seen;
    for (int64_t i = 0; i < 3; i++)
        seen.rotated[i] = dot3(frame->rotation + 3 * i, offset);
    seen.minus_inverse_depth = -1 / (seen.rotated[2] + frame->translation[2]);
    for (int i = 0; i < 2; i++)
        seen.p[i] = (seen.rotated[i] + frame->translation[i]) * seen.minus_inverse_depth;
    seen.square = seen.p[0] * seen.p[0] + seen.p[1] * seen.p[1];
    seen.distortion = 1 + seen.square * (frame->k1 + frame->k2 * seen.square);
    return seen;
}

/* One row of each cell: the derivatives of pixel coordinate `axis`, times `weight`. */
INLINED_FORMULA void camera_differentiate(const camera_frame *frame, const projection *seen,
                                          int axis, double weight, double *__restrict by_point,
                                          double *__restrict by_camera)
{
    const double *p = seen->p;
    const double slope = 2 * (frame->k1 + 2 * frame->k2 * seen->square) * p[axis];
    const double gain = weight * frame->focal * seen->minus_inverse_depth;
    double by_local[3]; /* With respect to P. */
    by_local[0] = gain * (slope * p[0] + (axis == 0 ? seen->distortion : 0));
    by_local[1] = gain * (slope * p[1] + (axis == 1 ? seen->distortion : 0));
    by_local[2] = by_local[0] * p[0] + by_local[1] * p[1];

    double by_turn[3];
    cross3(seen->rotated, by_local, by_turn);
    const double *r = frame->rotation;
    const double *l = frame->left_jacobian;
    UNROLLED
    for (int j = 0; j < 3; j++) {
        by_point[j] = by_local[0] * r[j] + by_local[1] * r[3 + j] + by_local[2] * r[6 + j];
        by_camera[j] = by_turn[0] * l[j] + by_turn[1] * l[3 + j] + by_turn[2] * l[6 + j];
        by_camera[3 + j] = by_local[j];
    }
    const double by_k1 = weight * frame->focal * seen->square * p[axis];
    by_camera[6] = weight * seen->distortion * p[axis];
    by_camera[7] = by_k1;
    by_camera[8] = by_k1 * seen->square;
}

/* Writes the residuals and cost of observation i, and fills the cells if a Jacobian is wanted. */
INLINED_FORMULA void observation_evaluate(const bundle_data *data, const vesta_evaluation *at,
                                          int64_t i, double *__restrict point_cell,
                                          double *__restrict camera_cell)
{
    const camera_frame *frame = &data->frames[data->camera_of[i]];
    const double *points = at->parameters + BAL_CAMERA_SIZE * data->cameras;
    const projection seen =
        camera_project(frame, points + (int64_t)BAL_POINT_SIZE * data->point_of[i]);
    const double x = frame->focal * seen.distortion * seen.p[0] - data->pixels[2 * i];
    const double y = frame->focal * seen.distortion * seen.p[1] - data->pixels[2 * i + 1];
    double cost = 0;
    const double weight = loss_weight(data->loss, x * x + y * y, &cost);
    if (at->jacobian) {
        camera_differentiate(frame, &seen, 0, weight, point_cell, camera_cell);
        camera_differentiate(frame, &seen, 1, weight, point_cell + BAL_POINT_SIZE,
                             camera_cell + BAL_CAMERA_SIZE);
    }
    at->residuals[2 * i] = weight * x;
    at->residuals[2 * i + 1] = weight * y;
    if (at->costs)
        at->costs[i] = cost;
}
