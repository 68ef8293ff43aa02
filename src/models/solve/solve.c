/* Minimizing a model. */
#include "base/clock.h"
#include "base/versioned.h"
#include "models/alignment/start.h"
#include "models/evaluate.h"
#include "models/solve/analysis.h"
#include "nonlinear/minimize.h"

#include <math.h>
#include <stdio.h>

/* The loop knows only that the cost is not finite. */
static vesta_status explain_not_finite(const vesta_model *self)
{
    char reason[ERROR_MESSAGE_BYTES];
    (void)snprintf(reason, sizeof reason, "%s", vesta_error_message());
    if (model_check_finite(self) == VESTA_NOT_FINITE)
        return VESTA_FAIL(VESTA_NOT_FINITE, "%s: %s", reason, vesta_error_message());
    return VESTA_FAIL(VESTA_NOT_FINITE, "%s", reason);
}

/* Those of all values, in a host arena. */
static vesta_status gather_bounds(const vesta_model *self, arena *host, parameter_bounds *bounds)
{
    if (!model_is_bounded(self))
        return VESTA_OK;
    double *lower = NULL, *upper = NULL;
    int32_t *columns = NULL;
    VESTA_TRY(ARENA_ARRAY(host, lower, self->value_count));
    VESTA_TRY(ARENA_ARRAY(host, upper, self->value_count));
    VESTA_TRY(ARENA_ARRAY(host, columns, self->value_count));
    for (int32_t g = 0; g < self->parameter_groups; g++) {
        const parameter_group *group = &self->parameters[g];
        for (int64_t i = 0; i < group->blocks.count * group->blocks.size; i++) {
            const int64_t at = group->first_value + i;
            lower[at] = group->is_bounded ? group->lower[i] : -HUGE_VAL;
            upper[at] = group->is_bounded ? group->upper[i] : HUGE_VAL;
            /* Each manifold that allows a bound has as many columns as values. */
            columns[at] = group->is_bounded ? (int32_t)(group->first_column + i) : -1;
        }
    }
    *bounds = (parameter_bounds){lower, upper, columns};
    return VESTA_OK;
}

static vesta_status minimize(vesta_model *self, const vesta_minimize_options *options, double start,
                             vesta_minimize_summary *summary)
{
    backend *device = self->context->device;
    objective *problem = NULL;
    objective_hints hints;
    VESTA_TRY(analysis_prepare(self, options, &problem, &hints));
    arena host = {0};
    vesta_status status = gather_bounds(self, &host, &hints.bounds);
    if (status == VESTA_OK)
        status = alignment_minimize(self, problem, hints, options, start, summary);
    status = first_failure(device->runtime->synchronize(device), status);
    arena_release(&host);
    return status == VESTA_NOT_FINITE ? explain_not_finite(self) : status;
}

typedef struct listener {
    vesta_model *model;
    int32_t (*progress)(void *user, const vesta_progress *progress);
    void *user;
} listener;

static int32_t report_progress(void *user, const vesta_progress *progress)
{
    const listener *self = user;
    self->model->is_in_callback = true;
    const int32_t cancels = self->progress(self->user, progress);
    self->model->is_in_callback = false;
    return cancels;
}

static vesta_status solve_in_context(vesta_model *self, const vesta_minimize_options *options,
                                     double start, vesta_minimize_summary *summary)
{
    RETURN_IN_CONTEXT(self->context, minimize(self, options, start, summary));
}

vesta_status vesta_model_solve(vesta_model *model, const vesta_minimize_options *options,
                               vesta_minimize_summary *summary)
{
    vesta_minimize_summary ours = minimize_blank_summary();
    if (summary)
        VESTA_TRY(VESTA_EXPORT(vesta_minimize_summary, &ours, summary));
    REQUIRE_IDLE_MODEL(model);
    VESTA_IMPORT(vesta_minimize_options, settings, options);
    VESTA_TRY(minimize_check_options(&settings));
    listener caller = {model, settings.progress, settings.progress_user};
    settings.progress = caller.progress ? report_progress : NULL;
    settings.progress_user = &caller;
    const double start = clock_seconds();
    return minimize_conclude(solve_in_context(model, &settings, start, &ours), start, &ours,
                             summary);
}
