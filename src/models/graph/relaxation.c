#include "models/graph/relaxation.h"

#include "nonlinear/steps/step.h"

/* After a factorization that breaks down, there is one more try with this much more damping. */
static const double breakdown_damping = 1e5;

static vesta_status find_strengths(relaxation *self)
{
    const vesta_model *model = self->graph->model;
    backend *device = model->context->device;
    double *strengths = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->memory, strengths, model->residual_count));
    VESTA_TRY(device->runtime->zero(device, strengths, bytes_of_doubles(model->residual_count)));
    FOR_EACH_GROUP (edges, self->graph) {
        const residual_group *group = edges->group;
        if (edges->role != ROLE_RELATIVE_POSE && edges->role != ROLE_POSE_PRIOR)
            continue;
        const weighing work = {
            .weights = group->weights, .count = group->count, .rows = group->kind.rows};
        const int32_t first_row = dimension_of(edges->ends[0].group);
        VESTA_TRY(device->models->average_weights(device, &work, first_row,
                                                  strengths + group->first_residual));
    }
    self->strengths = self->device_strengths = strengths;
    return CONTEXT_MIRROR(model->context, &self->host, self->strengths, model->residual_count);
}

vesta_status relaxation_init(relaxation *self, const pose_graph *graph, objective *problem,
                             stopping_rule rule)
{
    const vesta_model *model = graph->model;
    backend *device = model->context->device;
    *self = (relaxation){graph, problem, rule, .memory = device_arena(device)};
    VESTA_TRY(ARENA_ARRAY(&self->host, self->residuals, model->residual_groups));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->parameters, model->parameter_groups));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->held, model->blocks));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->values, model->value_count));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->device_held, model->blocks));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->zeros, model->residual_count));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->point, model->value_count));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->moved, model->value_count));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->descent, model->columns));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->damping, model->columns));
    VESTA_TRY(ARENA_ARRAY(&self->memory, self->step, model->columns));
    VESTA_TRY(device->runtime->zero(device, self->zeros, bytes_of_doubles(model->residual_count)));
    for (int32_t g = 0; g < model->parameter_groups; g++) {
        self->parameters[g] = model->parameters[g];
        self->parameters[g].blocks.held = self->device_held + self->parameters[g].first_block;
    }
    return find_strengths(self);
}

static void skip_on_host(const vesta_residual_batch *batch)
{
    (void)batch;
}

static int32_t skip_on_device(const vesta_residual_batch *batch)
{
    (void)batch;
    return 0;
}

void relaxation_keep_group(relaxation *self, int32_t group, bool keep)
{
    residual_group *copy = &self->residuals[group];
    *copy = self->graph->model->residuals[group];
    copy->weights.loss.kind = VESTA_LOSS_NONE;
    if (keep)
        return;
    copy->kind.evaluate_on_host = skip_on_host;
    copy->kind.evaluate_on_device = skip_on_device;
    copy->weights.weighting = VESTA_WEIGHTS_SCALAR;
    copy->weights.values = self->zeros;
}

/* The least damping that counts leaves alone what the problem does not determine. */
static vesta_status factor(relaxation *self, double radius)
{
    backend *device = self->problem->context->device;
    const damping_rule rule = {.norms = self->step, .peak_norms = self->step, .radius = radius};
    VESTA_TRY(device->vectors->trust_damping(device, self->problem->columns, rule, self->damping));
    return self->problem->operations->factor(self->problem, self->damping);
}

static vesta_status linearize_and_factor(relaxation *self)
{
    objective *problem = self->problem;
    const vesta_model *model = self->graph->model;
    VESTA_TRY(context_write(model->context, self->point, self->values, VESTA_MEMORY_HOST,
                            bytes_of_doubles(model->value_count)));
    VESTA_TRY(context_write(model->context, self->device_held, self->held, VESTA_MEMORY_HOST,
                            model->blocks * (int64_t)sizeof *self->held));
    /* The columns' norms wait where the step will go. */
    VESTA_TRY(problem->operations->linearize(problem, self->point, problem->context->results,
                                             self->descent, self->step));
    const vesta_status status = factor(self, resolved_radius);
    return status == VESTA_NOT_POSITIVE_DEFINITE ? factor(self, resolved_radius / breakdown_damping)
                                                 : status;
}

static vesta_status find_descent(relaxation *self)
{
    objective *problem = self->problem;
    backend *device = problem->context->device;
    VESTA_TRY(problem->operations->evaluate(problem, self->point, problem->context->results));
    VESTA_TRY(device->runtime->zero(device, self->descent, bytes_of_doubles(problem->columns)));
    return problem->operations->add_trial_descent(problem, self->descent);
}

vesta_status relaxation_solve(relaxation *self, bool reuses_factor)
{
    vesta_model *model = self->graph->model;
    parameter_group *parameters = model->parameters;
    residual_group *residuals = model->residuals;
    model->parameters = self->parameters;
    model->residuals = self->residuals;
    const vesta_status status = reuses_factor ? find_descent(self) : linearize_and_factor(self);
    model->parameters = parameters;
    model->residuals = residuals;
    VESTA_TRY(status);
    solve_outcome outcome = {0};
    const solve_request request = {!reuses_factor, self->rule};
    VESTA_TRY(self->problem->operations->solve(self->problem, request, self->descent, self->step,
                                               &outcome));
    if (outcome.cut_short)
        return VESTA_FAIL(VESTA_NOT_CONVERGED, "%" PRId64 " linear iterations are too few",
                          outcome.iterations);
    return VESTA_OK;
}
