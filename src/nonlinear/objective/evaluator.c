#include "nonlinear/objective/evaluator.h"

#include "base/sizes.h"

#include <string.h>

static vesta_status create_host_copies(evaluator *self, arena *host)
{
    const vesta_problem *problem = self->problem;
    const vesta_matrix *jacobian = problem->jacobian;
    VESTA_TRY(ARENA_ARRAY(host, self->host.parameters, problem->parameter_count));
    VESTA_TRY(ARENA_ARRAY(host, self->host.moved, problem->parameter_count));
    VESTA_TRY(ARENA_ARRAY(host, self->host.step, jacobian->columns));
    VESTA_TRY(ARENA_ARRAY(host, self->host.residuals, jacobian->rows));
    VESTA_TRY(ARENA_ARRAY(host, self->host.jacobian, jacobian->value_count));
    memset(self->host.jacobian, 0, (size_t)bytes_of_doubles(jacobian->value_count));
    return self->costs ? ARENA_ARRAY(host, self->host.costs, problem->cost_terms) : VESTA_OK;
}

vesta_status evaluator_reserve(evaluator *self, const vesta_problem *problem, arena *device)
{
    const vesta_matrix *jacobian = problem->jacobian;
    *self = (evaluator){.problem = problem,
                        .through_host = problem->memory == VESTA_MEMORY_HOST &&
                                        !context_shares_host_memory(jacobian->context)};
    VESTA_TRY(ARENA_ARRAY(device, self->residuals, jacobian->rows));
    return problem->cost_terms > 0 ? ARENA_ARRAY(device, self->costs, problem->cost_terms)
                                   : VESTA_OK;
}

vesta_status evaluator_prepare(evaluator *self, arena *host)
{
    vesta_matrix *jacobian = self->problem->jacobian;
    backend *owner = jacobian->context->device;
    VESTA_TRY(matrix_reserve_values(jacobian));
    jacobian->revision++;
    if (self->through_host)
        return create_host_copies(self, host);
    return owner->runtime->zero(owner, jacobian->values, bytes_of_doubles(jacobian->value_count));
}

static vesta_status callback_outcome(const evaluator *self, const char *name, vesta_status status)
{
    if (status == VESTA_OK || self->keeps_messages)
        return status;
    return VESTA_FAIL(status, "the %s callback returned \"%s\"", name, vesta_status_name(status));
}

static vesta_status download(const evaluator *self, double *to, const double *from, int64_t count)
{
    backend *device = self->problem->jacobian->context->device;
    return device->runtime->fetch(device, to, from, bytes_of_doubles(count));
}

static vesta_status upload(const evaluator *self, double *to, const double *from, int64_t count)
{
    return context_write(self->problem->jacobian->context, to, from, VESTA_MEMORY_HOST,
                         bytes_of_doubles(count));
}

/* `request` names the device arrays that the results belong in. */
static vesta_status evaluate_on_host(evaluator *self, const vesta_evaluation *request)
{
    const vesta_problem *problem = self->problem;
    const vesta_evaluation on_host = {
        sizeof on_host,       self->host.parameters,
        self->host.residuals, request->jacobian ? self->host.jacobian : NULL,
        self->host.costs,     request->stream};
    VESTA_TRY(download(self, self->host.parameters, request->parameters, problem->parameter_count));
    VESTA_TRY(callback_outcome(self, "evaluate", problem->evaluate(problem->user, &on_host)));
    VESTA_TRY(upload(self, request->residuals, on_host.residuals, problem->jacobian->rows));
    VESTA_TRY(upload(self, request->costs, on_host.costs, problem->cost_terms));
    return upload(self, request->jacobian, on_host.jacobian, problem->jacobian->value_count);
}

vesta_status evaluator_evaluate(evaluator *self, const double *parameters, bool with_jacobian,
                                double *cost)
{
    const vesta_problem *problem = self->problem;
    const vesta_matrix *jacobian = problem->jacobian;
    backend *device = jacobian->context->device;
    double *costs = problem->cost_terms > 0 ? self->costs : NULL;
    const vesta_evaluation request = {sizeof request,  parameters,
                                      self->residuals, with_jacobian ? jacobian->values : NULL,
                                      costs,           device->memory.stream};
    VESTA_TRY(self->through_host
                  ? evaluate_on_host(self, &request)
                  : callback_outcome(self, "evaluate", problem->evaluate(problem->user, &request)));
    if (costs)
        return device->vectors->reduce(device, REDUCE_SUM, problem->cost_terms, costs, NULL, 1,
                                       cost);
    VESTA_TRY(device->vectors->reduce(device, REDUCE_SQUARES, jacobian->rows, self->residuals, NULL,
                                      1, cost));
    return device->vectors->combine(device, 1, 0.5, NULL, cost, 0, cost);
}

vesta_status evaluator_plus(evaluator *self, const double *parameters, const double *step,
                            double *moved)
{
    const vesta_problem *problem = self->problem;
    const int64_t count = problem->parameter_count;
    backend *device = problem->jacobian->context->device;
    void *stream = device->memory.stream;
    if (!problem->plus) {
        VESTA_TRY(backend_copy(device, moved, parameters, bytes_of_doubles(count)));
        return device->vectors->combine(device, count, 1, NULL, step, 1, moved);
    }
    if (!self->through_host)
        return callback_outcome(self, "plus",
                                problem->plus(problem->user, parameters, step, moved, stream));
    VESTA_TRY(download(self, self->host.parameters, parameters, count));
    VESTA_TRY(download(self, self->host.step, step, problem->jacobian->columns));
    VESTA_TRY(callback_outcome(self, "plus",
                               problem->plus(problem->user, self->host.parameters, self->host.step,
                                             self->host.moved, stream)));
    return upload(self, moved, self->host.moved, count);
}
