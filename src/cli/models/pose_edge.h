/*
 * g2o's error and its Jacobian, for the host and the device. An edge from Xi to Xj with measurement
 * Z has the error  E = inverse(Z) inverse(Xi) Xj,  as a translation and either the wrapped angle or
 * the vector part of the quaternion with w >= 0.
 *
 * A planar step is added to the pose. A spatial step is a translation and a rotation vector, which
 * are composed on the right. The functions take `n`, the length of a step, as a constant.
 */
#pragma once

#include "formulas/models/poses.h"
#include "models/loss.h"
#include "vesta/minimize.h"

/* The arrays lie where the context computes. */
typedef struct graph_data {
    int32_t step_size;
    int64_t vertices;
    int64_t edges;
    const int32_t *ends;
    const double *measurements;
    const double *roots; /* For each edge an upper triangle U, by rows: U'U is the information. */
    robust_loss loss;
} graph_data;

typedef struct edge_state {
    const double *from;
    const double *measurement;
    double relative[SPATIAL_POSE]; /* inverse(Xi) Xj */
    double error[SPATIAL_POSE];    /* E, whose first n numbers are the error vector. */
} edge_state;

INLINED_FORMULA int64_t pose_size(int n)
{
    return n == PLANAR_STEP ? PLANAR_POSE : SPATIAL_POSE;
}

INLINED_FORMULA void edge_find_error(int n, const double *to, edge_state *edge)
{
    if (n == PLANAR_STEP) {
        planar_between(edge->from, to, edge->relative);
        planar_between(edge->measurement, edge->relative, edge->error);
        return;
    }
    spatial_between(edge->from, to, edge->relative);
    spatial_between(edge->measurement, edge->relative, edge->error);
    const double sign = edge->error[6] < 0 ? -1 : 1;
    for (int i = 3; i < SPATIAL_POSE; i++)
        edge->error[i] *= sign;
}

/* The derivatives of the error by entry k of each end's step. */
INLINED_FORMULA void planar_columns(const edge_state *edge, int k, double *by_from, double *by_to)
{
    const double angle = edge->measurement[2] + (k < 2 ? edge->from[2] : 0);
    const double c = cos(angle);
    const double s = sin(angle);
    by_to[0] = k == 0 ? c : k == 1 ? s : 0;
    by_to[1] = k == 0 ? -s : k == 1 ? c : 0;
    by_to[2] = k == 2;
    for (int i = 0; i < PLANAR_STEP; i++)
        by_from[i] = -by_to[i];
    if (k == 2) {
        by_from[0] = c * edge->relative[1] - s * edge->relative[0];
        by_from[1] = -s * edge->relative[1] - c * edge->relative[0];
    }
}

/* A step S turns E into E S at Xj, and into inverse(Z) inverse(S) Z E at Xi. */
INLINED_FORMULA void spatial_columns(const edge_state *edge, int k, double *by_from, double *by_to)
{
    const double *z = edge->measurement;
    const double back[4] = {-z[3], -z[4], -z[5], z[6]};
    const double *rotation = edge->error + 3;
    double axis[4] = {0, 0, 0, 0};
    axis[k % 3] = 1;
    double turned[4] = {0, 0, 0, 0};
    quaternion_rotate(back, axis, turned);
    if (k < 3) {
        quaternion_rotate(rotation, axis, by_to);
        for (int i = 0; i < 3; i++) {
            by_from[i] = -turned[i];
            by_from[3 + i] = by_to[3 + i] = 0;
        }
        return;
    }
    double swept[3];
    double left[4];
    double right[4];
    cross3(edge->relative, axis, swept);
    quaternion_rotate(back, swept, by_from);
    quaternion_multiply(turned, rotation, left);
    quaternion_multiply(rotation, axis, right);
    for (int i = 0; i < 3; i++) {
        by_to[i] = 0;
        by_from[3 + i] = -0.5 * left[i];
        by_to[3 + i] = 0.5 * right[i];
    }
}

/* result = weight U vector,  with `stride` from one entry of the result to the next. */
INLINED_FORMULA void whiten(int n, const double *root, double weight, const double *vector,
                            int64_t stride, double *__restrict result)
{
    UNROLLED
    for (int i = 0; i < n; i++) {
        double sum = 0;
        UNROLLED
        for (int j = i; j < n; j++)
            sum += *root++ * vector[j];
        result[i * stride] = weight * sum;
    }
}

/* Writes the residuals and cost of edge e, and fills its two cells if a Jacobian is wanted. */
INLINED_FORMULA void edge_evaluate(int n, const graph_data *data, const vesta_evaluation *at,
                                   int64_t e, double *__restrict cells)
{
    const double *root = data->roots + e * (n * (n + 1) / 2);
    edge_state edge;
    edge.from = at->parameters + pose_size(n) * data->ends[2 * e];
    edge.measurement = data->measurements + pose_size(n) * e;
    edge_find_error(n, at->parameters + pose_size(n) * data->ends[2 * e + 1], &edge);

    double residual[SPATIAL_STEP];
    whiten(n, root, 1, edge.error, 1, residual);
    double square = 0;
    for (int i = 0; i < n; i++)
        square += residual[i] * residual[i];
    double cost = 0;
    const double weight = loss_weight(data->loss, square, &cost);
    if (at->jacobian) {
        UNROLLED
        for (int k = 0; k < n; k++) {
            double by_from[SPATIAL_STEP];
            double by_to[SPATIAL_STEP];
            if (n == PLANAR_STEP)
                planar_columns(&edge, k, by_from, by_to);
            else
                spatial_columns(&edge, k, by_from, by_to);
            whiten(n, root, weight, by_from, n, cells + k);
            whiten(n, root, weight, by_to, n, cells + (n * n + k));
        }
    }
    for (int i = 0; i < n; i++)
        at->residuals[e * n + i] = weight * residual[i];
    if (at->costs)
        at->costs[e] = cost;
}

/* Moves vertex v by its step. A constant vertex, whose step is zero, keeps its bits. */
INLINED_FORMULA void vertex_move(int n, int64_t v, const double *poses, const double *steps,
                                 double *results)
{
    const double *pose = poses + v * pose_size(n);
    const double *step = steps + v * n;
    double *result = results + v * pose_size(n);
    if (n == PLANAR_STEP) {
        result[0] = pose[0] + step[0];
        result[1] = pose[1] + step[1];
        result[2] = step[2] == 0 ? pose[2] : wrap_angle(pose[2] + step[2]);
        return;
    }
    const double angle = sqrt(dot3(step + 3, step + 3));
    const double gain = angle > 0 ? sin(angle / 2) / angle : 0.5;
    const double motion[SPATIAL_POSE] = {
        step[0], step[1], step[2], gain * step[3], gain * step[4], gain * step[5], cos(angle / 2)};
    spatial_compose(pose, motion, result);
}
