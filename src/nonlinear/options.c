/* The options of a minimization, and its summary. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "nonlinear/minimize.h"

#include <math.h>

void vesta_minimize_options_init(vesta_minimize_options *options, size_t size)
{
    const vesta_minimize_options defaults = {.max_iterations = 100,
                                             .jacobi_scaling = -1,
                                             .function_tolerance = -1e-6,
                                             .gradient_tolerance = -1,
                                             .parameter_tolerance = -1,
                                             .initial_radius = 1e4,
                                             .forcing_tolerance = 0.1,
                                             .max_linear_iterations = 500,
                                             .refinement_tolerance = 1e-10};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_minimize_summary_init(vesta_minimize_summary *summary, size_t size)
{
    versioned_init(summary, size, NULL, 0);
}

const char *vesta_stop_reason_name(vesta_stop_reason reason)
{
    static const char *const names[] = {
        "failure",        "function-tolerance", "gradient-tolerance", "parameter-tolerance",
        "max-iterations", "max-seconds",        "cancelled"};
    return NAME_IN(names, reason);
}

vesta_status minimize_check_options(const vesta_minimize_options *options)
{
    VESTA_REQUIRE(options->max_iterations >= 0, "max_iterations is negative");
    VESTA_REQUIRE(options->max_seconds >= 0, "max_seconds is negative or NaN");
    VESTA_REQUIRE(!isnan(options->function_tolerance), "function_tolerance is NaN");
    VESTA_REQUIRE(!isnan(options->gradient_tolerance), "gradient_tolerance is NaN");
    VESTA_REQUIRE(!isnan(options->parameter_tolerance), "parameter_tolerance is NaN");
    VESTA_REQUIRE(options->initial_radius > 0 && isfinite(options->initial_radius),
                  "initial_radius must be positive and finite");
    VESTA_REQUIRE(options->forcing_tolerance >= 0 && options->forcing_tolerance < 1,
                  "forcing_tolerance must be at least 0 and below 1");
    VESTA_REQUIRE(options->max_linear_iterations > 0, "max_linear_iterations must be positive");
    VESTA_REQUIRE(options->refinement_tolerance >= 0 && options->refinement_tolerance < 1,
                  "refinement_tolerance must be at least 0 and below 1");
    return VESTA_OK;
}

vesta_minimize_summary minimize_blank_summary(void)
{
    return (vesta_minimize_summary){.initial_cost = NAN, .final_cost = NAN};
}

vesta_status minimize_conclude(vesta_status status, double start, vesta_minimize_summary *summary,
                               vesta_minimize_summary *theirs)
{
    if (status != VESTA_OK)
        summary->stop_reason =
            status == VESTA_CANCELLED ? VESTA_STOP_CANCELLED : VESTA_STOP_FAILURE;
    summary->total_seconds = clock_seconds() - start;
    if (theirs)
        VESTA_TRY(VESTA_EXPORT(vesta_minimize_summary, summary, theirs));
    return status;
}
