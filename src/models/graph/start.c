#include "models/graph/start.h"

#include "models/evaluate.h"
#include "models/graph/positions.h"

#include <math.h>

/* An iterative method must find the smoothest directions too, which are the last to converge. */
static const double linear_tolerance = 1e-10;
static const int64_t iteration_allowance = 10; /* As for a step that confirms a minimum. */

static bool is_wanted(const pose_graph *graph, const vesta_minimize_options *options)
{
    const vesta_model *model = graph->model;
    bool has_relative_poses = false, is_solved = false;
    FOR_EACH_GROUP (edges, graph) {
        if (edges->role != ROLE_RELATIVE_POSE || edges->group->count == 0)
            continue;
        has_relative_poses = true;
        for (int a = 0; a < 2; a++)
            is_solved |= edges->ends[a].group->is_solved && !edges->ends[a].group->is_constant;
    }
    if (model->start != VESTA_START_AUTO)
        return has_relative_poses && model->start == VESTA_START_CHORDAL;
    return has_relative_poses && !is_solved && !model_has_loss(model) && !model_is_bounded(model) &&
           options->max_iterations > 0;
}

/* Leaves the start in the relaxation's `point`. */
static vesta_status relax(relaxation *linear, double *cost)
{
    const vesta_model *model = linear->graph->model;
    const double *given = model->values;
    rotation_components components;
    VESTA_TRY(CONTEXT_MIRROR(model->context, &linear->host, given, model->value_count));
    VESTA_TRY(rotations_relax(linear, given, &components));
    VESTA_TRY(positions_relax(linear, components, given));
    VESTA_TRY(context_write(model->context, linear->point, linear->values, VESTA_MEMORY_HOST,
                            bytes_of_doubles(model->value_count)));
    VESTA_TRY(graph_cost(linear->problem, linear->point, cost));
    return isfinite(*cost) ? VESTA_OK : VESTA_FAIL(VESTA_NOT_FINITE, "its cost is not finite");
}

static bool is_numerical(vesta_status status)
{
    return status >= VESTA_NOT_POSITIVE_DEFINITE && status < VESTA_INVALID_ARGUMENT;
}

static vesta_status compete(relaxation *linear, double *given_cost)
{
    vesta_model *model = linear->graph->model;
    const bool is_forced = model->start == VESTA_START_CHORDAL;
    VESTA_TRY(graph_cost(linear->problem, model->values, given_cost));
    if (!is_forced && !isnormal(*given_cost)) /* It cannot be lower, or the loop reports it. */
        return VESTA_OK;
    double cost = INFINITY;
    const vesta_status status = relax(linear, &cost);
    if (status != VESTA_OK && (is_forced || !is_numerical(status)))
        return VESTA_FAIL(status, "the chordal start failed: %s", error_message());
    if (!is_forced && !(cost < *given_cost))
        return VESTA_OK;
    VESTA_TRY(backend_copy(model->context->device, model->values, linear->point,
                           bytes_of_doubles(model->value_count)));
    model->last_start = VESTA_START_CHORDAL;
    return VESTA_OK;
}

vesta_status start_choose(const pose_graph *graph, objective *problem,
                          const vesta_minimize_options *options, double *given_cost)
{
    if (!is_wanted(graph, options))
        return VESTA_OK;
    const stopping_rule rule = {linear_tolerance, 0,
                                size_product(options->max_linear_iterations, iteration_allowance)};
    relaxation linear;
    vesta_status status = relaxation_init(&linear, graph, problem, rule);
    if (status == VESTA_OK)
        status = compete(&linear, given_cost);
    arena_release(&linear.memory);
    arena_release(&linear.host);
    return status;
}
