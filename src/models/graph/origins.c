/*
 * A component's coordinate is counted from its first vertex if all lie within a factor of 2 of
 * that. Then the subtraction is exact (Sterbenz's lemma), and so is the way back for every vertex
 * that has not moved.
 */
#include "models/graph/origins.h"

#include "base/disjoint_sets.h"

static bool holds_vertices(const pose_graph *graph, const parameter_group *group)
{
    bool found = false;
    FOR_EACH_GROUP (edges, graph)
        for (int a = 0; a < edges->end_count; a++)
            found |= edges->ends[a].group == group;
    return found;
}

/* A foreign kind may depend on where the vertices are, and a sensor's position is on its body. */
static bool may_move(const pose_graph *graph)
{
    FOR_EACH_GROUP (edges, graph)
        for (int a = edges->end_count; a < edges->group->kind.argument_count; a++)
            if (holds_vertices(graph, argument_group(graph->model, edges->group, a)))
                return false;
    return true;
}

typedef struct components {
    int32_t *parents;     /* [blocks] */
    double (*origins)[3]; /* [blocks] Of each component, at its first block. */
} components;

static void choose_origins(const parameter_group *group, const double *values, components parts)
{
    for (int64_t i = 0; i < group->blocks.count; i++) {
        const int32_t block = (int32_t)(group->first_block + i);
        const int32_t first = set_first(parts.parents, block);
        const double *position = values + group->first_value + i * group->blocks.size;
        double *origin = parts.origins[first];
        for (int k = 0; k < dimension_of(group); k++) {
            if (block == first)
                origin[k] = position[k];
            else if (origin[k] != 0 &&
                     !(position[k] / origin[k] > 0.5 && position[k] / origin[k] < 2))
                origin[k] = 0;
        }
    }
}

/* Returns whether any origin is not zero. */
static bool subtract_origins(const parameter_group *group, components parts, double *values,
                             double *offsets)
{
    bool any = false;
    for (int64_t i = 0; i < group->blocks.count; i++) {
        const int32_t first = set_first(parts.parents, (int32_t)(group->first_block + i));
        const int64_t at = group->first_value + i * group->blocks.size;
        for (int k = 0; k < dimension_of(group); k++) {
            if (parts.origins[first][k] == 0)
                continue;
            offsets[at + k] = parts.origins[first][k];
            values[at + k] -= offsets[at + k];
            any = true;
        }
    }
    return any;
}

/* Moves `values`, in host memory. Leaves `*result` NULL if there is nothing to subtract. */
static vesta_status move_values(const pose_graph *graph, arena *host, double *values,
                                double **result)
{
    const vesta_model *model = graph->model;
    components parts;
    double *offsets = NULL;
    VESTA_TRY(pose_graph_create_sets(graph, host, &parts.parents));
    VESTA_TRY(ARENA_ARRAY(host, parts.origins, model->blocks));
    VESTA_TRY(ARENA_ARRAY(host, offsets, model->value_count));
    for (int64_t k = 0; k < model->value_count; k++)
        offsets[k] = -0.0; /* Adding this zero keeps even the sign of another. */
    FOR_EACH_GROUP (edges, graph)
        for (int64_t i = 0; edges->end_count == 2 && i < edges->group->count; i++)
            (void)sets_join(parts.parents, block_at(edges->ends[0], i),
                            block_at(edges->ends[1], i));
    for (int32_t g = 0; g < model->parameter_groups; g++)
        if (holds_vertices(graph, &model->parameters[g]))
            choose_origins(&model->parameters[g], values, parts);
    for (int32_t g = 0; g < model->parameter_groups; g++)
        if (holds_vertices(graph, &model->parameters[g]) &&
            subtract_origins(&model->parameters[g], parts, values, offsets))
            *result = offsets;
    return VESTA_OK;
}

static vesta_status move_priors(vesta_context *context, graph_origins *self,
                                const graph_edges *edges, const double *offsets,
                                residual_group *copy)
{
    const int64_t numbers = copy->kind.measurement_numbers, count = copy->count * numbers;
    double *moved = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, moved, count));
    VESTA_TRY(context_read(context, moved, VESTA_MEMORY_HOST, copy->measurements,
                           bytes_of_doubles(count)));
    for (int64_t i = 0; i < copy->count; i++)
        for (int k = 0; k < dimension_of(edges->ends[0].group); k++)
            moved[i * numbers + k] -= offsets[value_at(edges->ends[0], i) + k];
    VESTA_TRY(CONTEXT_MIRROR(context, &self->memory, moved, count));
    copy->measurements = moved;
    return VESTA_OK;
}

vesta_status origins_localize(const pose_graph *graph, graph_origins *self)
{
    vesta_model *model = graph->model;
    *self = (graph_origins){.memory = device_arena(model->context->device)};
    if (!may_move(graph) || model_is_bounded(model))
        return VESTA_OK;
    const int64_t bytes = bytes_of_doubles(model->value_count);
    double *values = NULL, *offsets = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, values, model->value_count));
    VESTA_TRY(context_read(model->context, values, VESTA_MEMORY_HOST, model->values, bytes));
    VESTA_TRY(move_values(graph, &self->host, values, &offsets));
    if (!offsets)
        return VESTA_OK;
    residual_group *copies = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, copies, model->residual_groups));
    for (int32_t g = 0; g < model->residual_groups; g++) {
        copies[g] = model->residuals[g];
        if (graph->edges[g].end_count == 1)
            VESTA_TRY(move_priors(model->context, self, &graph->edges[g], offsets, &copies[g]));
    }
    VESTA_TRY(CONTEXT_MIRROR(model->context, &self->memory, offsets, model->value_count));
    VESTA_TRY(context_write(model->context, model->values, values, VESTA_MEMORY_HOST, bytes));
    self->offsets = offsets;
    self->residuals = model->residuals;
    model->residuals = copies;
    return VESTA_OK;
}

vesta_status origins_restore(vesta_model *model, graph_origins *self)
{
    vesta_status status = VESTA_OK;
    if (self->offsets) {
        model->residuals = self->residuals;
        backend *device = model->context->device;
        status = device->vectors->combine(device, model->value_count, 1, NULL, self->offsets, 1,
                                          model->values);
    }
    arena_release(&self->memory);
    arena_release(&self->host);
    return status;
}
