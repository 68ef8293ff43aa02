#include "models/graph/graph.h"

#include "vesta/poses.h"

static graph_role role_of(const residual_group *group)
{
    static const struct {
        const vesta_residual_kind *(*kind)(void);
        graph_role role;
    } known[] = {{vesta_relative_pose_2d, ROLE_RELATIVE_POSE},
                 {vesta_relative_pose_3d, ROLE_RELATIVE_POSE},
                 {vesta_landmark_2d, ROLE_LANDMARK},
                 {vesta_landmark_3d, ROLE_LANDMARK},
                 {vesta_sensor_landmark_3d, ROLE_LANDMARK},
                 {vesta_landmark_bearing_2d, ROLE_BEARING},
                 {vesta_pose_prior_2d, ROLE_POSE_PRIOR},
                 {vesta_pose_prior_3d, ROLE_POSE_PRIOR},
                 {vesta_sensor_pose_prior_3d, ROLE_POSE_PRIOR},
                 {vesta_position_prior_2d, ROLE_POSITION_PRIOR},
                 {vesta_position_prior_3d, ROLE_POSITION_PRIOR},
                 {vesta_sensor_position_prior_3d, ROLE_POSITION_PRIOR},
                 {vesta_point_prior_2d, ROLE_POSITION_PRIOR},
                 {vesta_point_prior_3d, ROLE_POSITION_PRIOR}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (has_kind(group, known[i].kind()))
            return known[i].role;
    return ROLE_FOREIGN;
}

static int32_t count_ends(graph_role role)
{
    if (role == ROLE_POSE_PRIOR || role == ROLE_POSITION_PRIOR)
        return 1;
    return role == ROLE_FOREIGN ? 0 : 2;
}

vesta_status pose_graph_find(vesta_model *model, pose_graph *self)
{
    *self = (pose_graph){.model = model};
    bool has_edges = false;
    for (int32_t g = 0; g < model->residual_groups; g++)
        has_edges |= count_ends(role_of(&model->residuals[g])) == 2;
    if (!has_edges)
        return VESTA_OK;
    VESTA_TRY(ARENA_ARRAY(&self->host, self->edges, model->residual_groups));
    for (int32_t g = 0; g < model->residual_groups; g++) {
        const residual_group *group = &model->residuals[g];
        const graph_role role = role_of(group);
        graph_edges *edges = &self->edges[g];
        *edges = (graph_edges){.group = group, .role = role, .end_count = count_ends(role)};
        for (int a = 0; a < edges->end_count; a++) {
            edges->ends[a] = (graph_end){argument_group(model, group, a), group->indices[a]};
            VESTA_TRY(
                CONTEXT_MIRROR(model->context, &self->host, edges->ends[a].indices, group->count));
        }
    }
    return VESTA_OK;
}

vesta_status pose_graph_create_sets(const pose_graph *self, arena *host, int32_t **parents)
{
    VESTA_TRY(ARENA_ARRAY(host, *parents, self->model->blocks));
    for (int32_t block = 0; block < self->model->blocks; block++)
        (*parents)[block] = block;
    return VESTA_OK;
}

vesta_status graph_cost(objective *problem, const double *values, double *cost)
{
    vesta_context *context = problem->context;
    VESTA_TRY(problem->operations->evaluate(problem, values, context->results));
    return context_read(context, cost, VESTA_MEMORY_HOST, context->results, sizeof *cost);
}
