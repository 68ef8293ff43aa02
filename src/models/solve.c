/* Minimizing a model, and keeping its analysis for the next time. */
#include "models/solve.h"

#include "base/clock.h"
#include "base/versioned.h"
#include "models/analysis.h"
#include "models/evaluate.h"
#include "models/jacobian.h"
#include "nonlinear/minimize.h"

#include <stdio.h>

void model_forget_structure(vesta_model *self)
{
    analysis_release(self);
    model_release_jacobian(self);
}

/* The loop knows only that the cost is not finite. */
static vesta_status explain_not_finite(const vesta_model *self)
{
    char reason[ERROR_MESSAGE_BYTES];
    (void)snprintf(reason, sizeof reason, "%s", vesta_error_message());
    if (model_check_finite(self) == VESTA_NOT_FINITE)
        return VESTA_FAIL(VESTA_NOT_FINITE, "%s: %s", reason, vesta_error_message());
    return VESTA_FAIL(VESTA_NOT_FINITE, "%s", reason);
}

static vesta_status minimize(vesta_model *self, const vesta_minimize_options *options, double start,
                             vesta_minimize_summary *summary)
{
    backend *device = self->context->device;
    objective *problem = NULL;
    objective_hints hints;
    VESTA_TRY(analysis_prepare(self, options, &problem, &hints));
    vesta_status status = graph_minimize(self, problem, hints, options, start, summary);
    status = first_failure(device->runtime->synchronize(device), status);
    return status == VESTA_NOT_FINITE ? explain_not_finite(self) : status;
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
    VESTA_REQUIRE_POINTER(model);
    VESTA_IMPORT(vesta_minimize_options, settings, options);
    VESTA_TRY(minimize_check_options(&settings));
    const double start = clock_seconds();
    return minimize_conclude(solve_in_context(model, &settings, start, &ours), start, &ours,
                             summary);
}
