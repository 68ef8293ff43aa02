/* vesta_minimize(): a problem that the caller gives as callbacks. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "nonlinear/jacobian_objective.h"
#include "nonlinear/minimize.h"

typedef struct minimization {
    const vesta_problem *problem;
    const vesta_minimize_options *options;
    jacobian_objective objective;
    vesta_minimize_summary summary;
    double start;
} minimization;

void vesta_problem_init(vesta_problem *problem, size_t size)
{
    versioned_init(problem, size, NULL, 0);
}

/* Settles a parameter_count of 0. */
static vesta_status check_problem(vesta_problem *problem)
{
    VESTA_REQUIRE(problem->jacobian, "the problem has no jacobian");
    VESTA_REQUIRE(problem->evaluate, "the problem has no evaluate callback");
    VESTA_REQUIRE(problem->jacobian->symmetry == VESTA_GENERAL,
                  "the Jacobian must be a general matrix, not a symmetric one");
    VESTA_REQUIRE(problem->parameter_count >= 0 && problem->cost_terms >= 0,
                  "the problem's parameter_count or cost_terms is negative");
    VESTA_REQUIRE(problem->reserved == 0, "the problem's reserved field is not zero");
    const int64_t columns = problem->jacobian->columns;
    if (problem->parameter_count == 0)
        problem->parameter_count = columns;
    VESTA_REQUIRE(problem->plus || problem->parameter_count == columns,
                  "%" PRId64 " parameters for %" PRId64 " columns need a plus callback",
                  problem->parameter_count, columns);
    if (problem->lower_bounds || problem->upper_bounds)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "bounds are not supported");
    return check_memory(problem->memory);
}

static vesta_status minimize(minimization *self, double *parameters, vesta_memory memory)
{
    const vesta_problem *problem = self->problem;
    vesta_context *context = problem->jacobian->context;
    backend *device = context->device;
    const int64_t count = problem->parameter_count, bytes = bytes_of_doubles(count);
    const int64_t other_bytes =
        size_sum(bytes, minimize_bytes(count, problem->jacobian->columns, self->options));
    double *copy = NULL;
    VESTA_TRY(jacobian_objective_init(&self->objective, problem, self->options, other_bytes));
    VESTA_TRY(ARENA_ARRAY(&self->objective.memory, copy, count));
    VESTA_TRY(context_write(context, copy, parameters, memory, bytes));
    vesta_status status = minimize_objective(&self->objective.base, (objective_hints){0},
                                             self->options, copy, self->start, &self->summary);
    if (self->summary.accepted_steps > 0)
        status = first_failure(backend_copy(device, parameters, copy, bytes), status);
    return first_failure(device->runtime->synchronize(device), status);
}

static vesta_status minimize_in_context(minimization *self, double *parameters, vesta_memory memory)
{
    vesta_context *context = self->problem->jacobian->context;
    const context_scope scope = context_enter(context, "vesta_minimize");
    VESTA_TRY(scope.status);
    const vesta_status status = minimize(self, parameters, memory);
    jacobian_objective_release(&self->objective);
    context_leave(context, scope);
    return status;
}

vesta_status vesta_minimize(const vesta_problem *problem, const vesta_minimize_options *options,
                            double *parameters, vesta_memory memory,
                            vesta_minimize_summary *summary)
{
    /* Refuses an uninitialized summary before the work, and leaves no earlier result in one. */
    const vesta_minimize_summary blank = minimize_blank_summary();
    if (summary)
        VESTA_TRY(VESTA_EXPORT(vesta_minimize_summary, &blank, summary));
    VESTA_REQUIRE_POINTER(problem);
    VESTA_IMPORT(vesta_problem, task, problem);
    VESTA_IMPORT(vesta_minimize_options, settings, options);
    VESTA_TRY(check_problem(&task));
    VESTA_TRY(minimize_check_options(&settings));
    VESTA_TRY(check_memory(memory));
    if (task.parameter_count > 0)
        VESTA_REQUIRE_POINTER(parameters);

    minimization self = {&task, &settings, .summary = blank, .start = clock_seconds()};
    const vesta_status status = minimize_in_context(&self, parameters, memory);
    return minimize_conclude(status, self.start, &self.summary, summary);
}
