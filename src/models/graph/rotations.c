/*
 * Rotations are solved for as if they were any matrices, which makes the problem linear, and each
 * is then replaced by the nearest rotation: Martinec and Pajdla, "Robust rotation and translation
 * estimation in multiview reconstruction" (2007).
 *
 * Loops that disagree make the matrices shrink with their distance from a known rotation, by many
 * powers of ten in a long graph. So they are solved for from zero, not as a change of those given.
 */
#include "models/graph/rotations.h"

#include "base/disjoint_sets.h"
#include "base/threads.h"
#include "formulas/models/poses.h"
#include "models/kinds/chordal.h"

#include <string.h>

enum {
    MOST_SQUARINGS = 50,     /* They part eigenvalues that differ in the last digits. */
    PROJECTION_ENTRIES = 128 /* A projection takes as long as touching about this many entries. */
};

/* Squares a symmetric matrix, scales it to a trace of 1, and returns the trace before that. */
static double square_in_place(double k[4][4])
{
    double square[4][4] = {0}, trace = 0;
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 4; j++)
            for (int l = 0; l < 4; l++)
                square[i][j] += k[i][l] * k[l][j];
        trace += square[i][i];
    }
    for (int i = 0; i < 16; i++)
        k[i / 4][i % 4] = square[i / 4][i % 4] * (1 / trace);
    return trace;
}

/*
 * The quaternion is the leading eigenvector of a 4 x 4 matrix: Horn, "Closed-form solution of
 * absolute orientation using unit quaternions" (1987). The shift is at least m's least singular
 * value, which makes the leading eigenvalue the largest in magnitude too.
 */
static void nearest_quaternion(double m[3][3], double *q)
{
    const double shift = sqrt((dot3(m[0], m[0]) + dot3(m[1], m[1]) + dot3(m[2], m[2])) / 3);
    const double trace = m[0][0] + m[1][1] + m[2][2];
    double k[4][4];
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            k[i][j] = m[i][j] + m[j][i] + (i == j ? shift - trace : 0);
        k[i][3] = k[3][i] = m[(i + 2) % 3][(i + 1) % 3] - m[(i + 1) % 3][(i + 2) % 3];
    }
    k[3][3] = shift + trace;
    (void)square_in_place(k);
    const double nearly_one = 1 - 1e-9; /* What is left of the other eigenvalues is its square. */
    for (int i = 0; i < MOST_SQUARINGS; i++)
        if (square_in_place(k) > nearly_one)
            break;
    int best = 0;
    for (int i = 1; i < 4; i++)
        best = k[i][i] > k[best][best] ? i : best;
    for (int i = 0; i < 4; i++)
        q[i] = k[best][3] < 0 ? -k[best][i] : k[best][i];
    quaternion_normalize(q);
}

void rotations_project(int32_t dimension, const double matrix[3][3], double *pose)
{
    double size = 0, m[3][3];
    for (int i = 0; i < dimension; i++)
        for (int j = 0; j < dimension; j++)
            size += fabs(matrix[i][j]);
    if (!isnormal(size))
        return;
    if (dimension == 2) {
        pose[2] = atan2(matrix[1][0] - matrix[0][1], matrix[0][0] + matrix[1][1]);
        return;
    }
    for (int i = 0; i < 9; i++)
        m[i / 3][i % 3] = matrix[i / 3][i % 3] / size;
    nearest_quaternion(m, pose + 3);
}

static bool measures_rotations(const graph_edges *edges)
{
    return edges->role == ROLE_RELATIVE_POSE || edges->role == ROLE_POSE_PRIOR;
}

static bool may_turn(graph_end end, int64_t i)
{
    return !(held_on_host(end.group, end.indices[i]) & turning_coordinates(end.group));
}

/* Frees the poses that something measures, and notes at each of them whether it floats. */
static void join_edges(relaxation *linear, const graph_edges *edges, rotation_components *parts)
{
    const double *strengths = linear->strengths + edges->group->first_residual;
    for (int64_t i = 0; i < edges->group->count; i++) {
        if (!(strengths[i] > 0))
            continue;
        for (int a = 0; a < edges->end_count; a++) {
            const int32_t block = block_at(edges->ends[a], i);
            const bool turns = may_turn(edges->ends[a], i);
            linear->held[block] = turns ? 0 : UINT32_MAX;
            parts->floats[block] &= turns && edges->end_count == 2;
        }
        if (edges->end_count == 2)
            (void)sets_join(parts->firsts, block_at(edges->ends[0], i),
                            block_at(edges->ends[1], i));
    }
}

static vesta_status choose_unknowns(relaxation *linear, rotation_components *parts)
{
    const int64_t blocks = linear->graph->model->blocks;
    VESTA_TRY(pose_graph_create_sets(linear->graph, &linear->host, &parts->firsts));
    VESTA_TRY(ARENA_ARRAY(&linear->host, parts->floats, blocks));
    memset(parts->floats, 1, (size_t)blocks);
    memset(linear->held, -1, (size_t)blocks * sizeof *linear->held);
    FOR_EACH_GROUP (edges, linear->graph)
        if (measures_rotations(edges))
            join_edges(linear, edges, parts);
    for (int32_t block = 0; block < blocks; block++) {
        const int32_t first = parts->firsts[block] = set_first(parts->firsts, block);
        parts->floats[block] &= linear->held[block] == 0;
        parts->floats[first] &= parts->floats[block];
    }
    for (int32_t block = 0; block < blocks; block++)
        if (parts->firsts[block] == block && parts->floats[block])
            linear->held[block] = UINT32_MAX;
    return VESTA_OK;
}

/* Gives the poses the values that chordal.h describes. */
static void start_from_zero(relaxation *linear, const parameter_group *group)
{
    for (int64_t i = 0; i < group->blocks.count; i++) {
        double *pose = linear->values + group->first_value + i * group->blocks.size;
        if (linear->held[group->first_block + i] == 0) {
            memset(pose, 0, (size_t)group->blocks.size * sizeof *pose);
        } else if (dimension_of(group) == 2) {
            pose[0] = cos(pose[2]);
            pose[1] = sin(pose[2]);
        }
    }
}

static void pose_problem(relaxation *linear, int32_t row)
{
    for (int32_t g = 0; g < linear->graph->model->residual_groups; g++) {
        const graph_edges *edges = &linear->graph->edges[g];
        residual_group *group = &linear->residuals[g];
        relaxation_keep_group(linear, g, measures_rotations(edges));
        if (!measures_rotations(edges))
            continue;
        chordal_substitute(&group->kind, edges->role == ROLE_POSE_PRIOR, row);
        group->weights.weighting = VESTA_WEIGHTS_SCALAR;
        group->weights.values = linear->device_strengths + group->first_residual;
    }
}

/* `rows` has a step of the whole model for each row of the matrices. */
static void project_group(relaxation *linear, const parameter_group *group, const double *rows)
{
    const vesta_model *model = linear->graph->model;
    const int64_t count = group->blocks.count;
#pragma omp parallel for num_threads(                                                              \
    threads_for(PROJECTION_ENTRIES *count, context_threads(model->context)))
    for (int64_t i = 0; i < count; i++) {
        if (linear->held[group->first_block + i] != 0)
            continue;
        const double *x = rows + group->first_column + i * group->blocks.step_size;
        double matrix[3][3] = {{x[0], -x[1]}, {x[1], x[0]}};
        for (int row = 0; dimension_of(group) == 3 && row < 3; row++)
            memcpy(matrix[row], x + row * model->columns, sizeof matrix[row]);
        rotations_project(dimension_of(group), (const double(*)[3])matrix,
                          linear->values + group->first_value + i * group->blocks.size);
    }
}

vesta_status rotations_relax(relaxation *linear, const double *given,
                             rotation_components *components)
{
    const vesta_model *model = linear->graph->model;
    VESTA_TRY(choose_unknowns(linear, components));
    memcpy(linear->values, given, (size_t)bytes_of_doubles(model->value_count));
    int32_t row_count = 1;
    for (int32_t g = 0; g < model->parameter_groups; g++) {
        if (holds_poses(&model->parameters[g]))
            start_from_zero(linear, &model->parameters[g]);
        if (model->parameters[g].blocks.manifold == VESTA_MANIFOLD_SE3)
            row_count = 3;
    }
    double *rows = NULL;
    VESTA_TRY(ARENA_ARRAY(&linear->host, rows, row_count * model->columns));
    for (int32_t row = 0; row < row_count; row++) {
        pose_problem(linear, row);
        VESTA_TRY(relaxation_solve(linear, row > 0));
        VESTA_TRY(context_read(model->context, rows + row * model->columns, VESTA_MEMORY_HOST,
                               linear->step, bytes_of_doubles(model->columns)));
    }
    memcpy(linear->values, given, (size_t)bytes_of_doubles(model->value_count));
    for (int32_t g = 0; g < model->parameter_groups; g++)
        if (holds_poses(&model->parameters[g]))
            project_group(linear, &model->parameters[g], rows);
    return VESTA_OK;
}
