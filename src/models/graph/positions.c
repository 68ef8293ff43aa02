/*
 * With the rotations held, every error but a bearing is linear in the positions of the poses and
 * the points, so one Gauss-Newton step finds them: Carlone, Tron, Daniilidis and Dellaert,
 * "Initialization techniques for 3D SLAM" (2015).
 */
#include "models/graph/positions.h"

#include "formulas/models/poses.h"
#include "models/weights.h"

#include <string.h>

/* Priors along a line leave the roll about it open. This share of the identity keeps it. */
static const double inertia = 1e-6;
static const double unit_weight = 1;

static bool is_prior(const graph_edges *edges)
{
    return edges->end_count == 1;
}

static vesta_status solve_positions(relaxation *linear, bool with_priors)
{
    const vesta_model *model = linear->graph->model;
    for (int32_t g = 0; g < model->residual_groups; g++) {
        const graph_edges *edges = &linear->graph->edges[g];
        relaxation_keep_group(linear, g,
                              edges->role != ROLE_FOREIGN && edges->role != ROLE_BEARING &&
                                  (with_priors || !is_prior(edges)));
    }
    for (int32_t g = 0; g < model->parameter_groups; g++) {
        const parameter_group *group = &model->parameters[g];
        const uint32_t turning = holds_poses(group) ? turning_coordinates(group) : 0;
        for (int64_t i = 0; i < group->blocks.count; i++)
            linear->held[group->first_block + i] = held_on_host(group, i) | turning;
    }
    VESTA_TRY(relaxation_solve(linear, false));
    VESTA_TRY(linear->problem->operations->plus(linear->problem, linear->point, linear->step,
                                                linear->moved));
    return context_read(model->context, linear->values, VESTA_MEMORY_HOST, linear->moved,
                        bytes_of_doubles(model->value_count));
}

/* The weighted means of a component's positions and of their priors, and how they vary together. */
typedef struct alignment {
    double weight;
    double position[3], prior[3];
    double covariance[3][3];
} alignment;

/* Welford's update, which a distant origin does not harm. */
static void add_prior(alignment *self, int32_t dimension, double weight, const double *position,
                      const double *prior)
{
    self->weight += weight;
    double from_mean[3];
    for (int k = 0; k < dimension; k++) {
        from_mean[k] = position[k] - self->position[k];
        self->position[k] += weight / self->weight * from_mean[k];
        self->prior[k] += weight / self->weight * (prior[k] - self->prior[k]);
    }
    for (int i = 0; i < dimension; i++)
        for (int j = 0; j < dimension; j++)
            self->covariance[i][j] += weight * (prior[i] - self->prior[i]) * from_mean[j];
}

/* Weighs each residual by the lesser information on its x and y, since GNSS may lack a height. */
static vesta_status weigh_positions(relaxation *linear, const residual_group *group,
                                    const double **result)
{
    const vesta_weighting weighting = group->weights.weighting;
    const int32_t rows = group->kind.rows, numbers = numbers_in_a_weight(weighting, rows);
    const double *given = group->weights.values;
    double *weights = NULL;
    VESTA_TRY(ARENA_ARRAY(&linear->host, weights, group->count));
    if (weighting != VESTA_WEIGHTS_NONE)
        VESTA_TRY(
            CONTEXT_MIRROR(linear->problem->context, &linear->host, given, numbers * group->count));
    for (int64_t i = 0; i < group->count; i++) {
        const double *w = weighting == VESTA_WEIGHTS_NONE ? &unit_weight : given + numbers * i;
        const double y = weighting == VESTA_WEIGHTS_INFORMATION ? hypot(w[1], w[rows])
                         : weighting == VESTA_WEIGHTS_DIAGONAL  ? w[1]
                                                                : w[0];
        weights[i] = fmin(w[0] * w[0], y * y);
    }
    *result = weights;
    return VESTA_OK;
}

/* Makes each point part of the first floating component that sees it. */
static vesta_status attach_points(relaxation *linear, const graph_edges *landmarks,
                                  rotation_components parts)
{
    const double *weights = NULL;
    VESTA_TRY(weigh_positions(linear, landmarks->group, &weights));
    for (int64_t i = 0; i < landmarks->group->count; i++) {
        const int32_t first = parts.firsts[block_at(landmarks->ends[0], i)];
        const int32_t point = block_at(landmarks->ends[1], i);
        if (weights[i] > 0 && parts.floats[first] && parts.firsts[point] == point)
            parts.firsts[point] = first;
    }
    return VESTA_OK;
}

/* Numbers the floating components that have priors from 1, at their first blocks. */
static int32_t number_components(const relaxation *linear, rotation_components parts,
                                 int32_t *numbers)
{
    int32_t count = 0;
    memset(numbers, 0, (size_t)linear->graph->model->blocks * sizeof *numbers);
    FOR_EACH_GROUP (edges, linear->graph)
        for (int64_t i = 0; is_prior(edges) && i < edges->group->count; i++) {
            const int32_t first = parts.firsts[block_at(edges->ends[0], i)];
            if (parts.floats[first] && numbers[first] == 0)
                numbers[first] = ++count;
        }
    return count;
}

static vesta_status add_priors(relaxation *linear, const graph_edges *edges, const int32_t *firsts,
                               const int32_t *numbers, alignment *alignments)
{
    const residual_group *group = edges->group;
    const int32_t dimension = dimension_of(edges->ends[0].group);
    const int64_t size = group->kind.measurement_numbers;
    const double *priors = group->measurements, *weights = NULL;
    VESTA_TRY(CONTEXT_MIRROR(linear->problem->context, &linear->host, priors, size * group->count));
    VESTA_TRY(weigh_positions(linear, group, &weights));
    for (int64_t i = 0; i < group->count; i++) {
        const int32_t number = numbers[firsts[block_at(edges->ends[0], i)]];
        if (number > 0 && weights[i] > 0)
            add_prior(&alignments[number - 1], dimension, weights[i],
                      linear->values + value_at(edges->ends[0], i), priors + size * i);
    }
    return VESTA_OK;
}

/* Turns a pose on the spot, as its component must turn. */
static void turn_pose(const alignment *self, int32_t dimension, double *pose)
{
    double matrix[3][3], size = 0;
    memcpy(matrix, self->covariance, sizeof matrix);
    for (int k = 0; k < 9; k++)
        size += fabs(matrix[k / 3][k % 3]);
    for (int k = 0; k < 3; k++)
        matrix[k][k] += inertia * size;
    double turn[SPATIAL_POSE] = {0, 0, 0, 0, 0, 0, 1}, turned[SPATIAL_POSE];
    rotations_project(dimension, (const double(*)[3])matrix, turn);
    (dimension == 2 ? planar_compose : spatial_compose)(turn, pose, turned);
    memcpy(pose + dimension, turned + dimension, (dimension == 2 ? 1 : 4) * sizeof *pose);
}

/*
 * Priors on the positions of its poses or its landmarks, as from GNSS, also say how a floating
 * component is turned. Its shape is solved for without them, and then turned to fit them best.
 */
static vesta_status align_components(relaxation *linear, rotation_components parts)
{
    const vesta_model *model = linear->graph->model;
    int32_t *numbers = NULL;
    VESTA_TRY(ARENA_ARRAY(&linear->host, numbers, model->blocks));
    FOR_EACH_GROUP (edges, linear->graph)
        if (edges->role == ROLE_LANDMARK)
            VESTA_TRY(attach_points(linear, edges, parts));
    const int32_t count = number_components(linear, parts, numbers);
    if (count == 0)
        return VESTA_OK;
    alignment *alignments = NULL;
    VESTA_TRY(ARENA_ARRAY(&linear->host, alignments, count));
    memset(alignments, 0, (size_t)count * sizeof *alignments);
    VESTA_TRY(solve_positions(linear, false));
    FOR_EACH_GROUP (edges, linear->graph)
        if (is_prior(edges))
            VESTA_TRY(add_priors(linear, edges, parts.firsts, numbers, alignments));
    for (int32_t g = 0; g < model->parameter_groups; g++) {
        const parameter_group *group = &model->parameters[g];
        for (int64_t i = 0; holds_poses(group) && i < group->blocks.count; i++) {
            const int32_t number = numbers[parts.firsts[group->first_block + i]];
            if (number > 0)
                turn_pose(&alignments[number - 1], dimension_of(group),
                          linear->values + group->first_value + i * group->blocks.size);
        }
    }
    return VESTA_OK;
}

/* A point that has not been solved for stays where it is for the first pose with its bearing. */
static void carry_points(const graph_edges *bearings, const double *given, double *values)
{
    for (int64_t i = 0; i < bearings->group->count; i++) {
        const graph_end points = bearings->ends[1];
        const int64_t pose = value_at(bearings->ends[0], i), point = value_at(points, i);
        if (held_on_host(points.group, points.indices[i]) != 0 || values[point] != given[point] ||
            values[point + 1] != given[point + 1])
            continue;
        double seen[PLANAR_POSE], carried[PLANAR_POSE];
        planar_between(given + pose, (const double[]){given[point], given[point + 1], 0}, seen);
        planar_compose(values + pose, seen, carried);
        memcpy(values + point, carried, 2 * sizeof *values);
    }
}

vesta_status positions_relax(relaxation *linear, rotation_components components,
                             const double *given)
{
    VESTA_TRY(align_components(linear, components));
    VESTA_TRY(solve_positions(linear, true));
    FOR_EACH_GROUP (edges, linear->graph)
        if (edges->role == ROLE_BEARING)
            carry_points(edges, given, linear->values);
    return VESTA_OK;
}
