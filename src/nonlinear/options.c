/* The options of a minimization, and its summary. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "nonlinear/minimize.h"
#include "nonlinear/stopping.h"

#include <math.h>

void vesta_minimize_options_init(vesta_minimize_options *options, size_t size)
{
    const vesta_minimize_options defaults = {
        .max_iterations = 100,
        .jacobi_scaling = -1,
        .function_tolerance = -1e-6,
        .gradient_tolerance = -1,
        .parameter_tolerance = -1,
        .initial_radius = 1e4,
        .forcing_tolerance = 0.1,
        .max_linear_iterations = 500,
        .refinement_tolerance = 1e-10,
        .min_radius = smallest_radius,
        .min_step_quality = 1e-3,
        .min_diagonal = 1e-6,
        .max_diagonal = 1e32,
        .line_search = {20, VESTA_INTERPOLATION_CUBIC, 1e-4, 1e-3, 0.6, 1e-9}};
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
        "max-iterations", "max-seconds",        "cancelled",          "min-radius"};
    return NAME_IN(names, reason);
}

const char *vesta_strategy_name(vesta_strategy strategy)
{
    static const char *const names[] = {"levenberg-marquardt", "dogleg", "subspace-dogleg"};
    return NAME_IN(names, strategy);
}

static vesta_status check_line_search(const vesta_line_search *search)
{
    VESTA_REQUIRE(search->max_steps >= 0, "the line search's max_steps is negative");
    VESTA_REQUIRE(search->interpolation >= VESTA_INTERPOLATION_BISECTION &&
                      search->interpolation <= VESTA_INTERPOLATION_CUBIC,
                  "%d is not an interpolation", search->interpolation);
    VESTA_REQUIRE(search->sufficient_decrease > 0 && search->sufficient_decrease < 1,
                  "the line search's sufficient_decrease must be between 0 and 1");
    VESTA_REQUIRE(search->min_share > 0 && search->min_share <= search->max_share &&
                      search->max_share <= 1,
                  "the line search needs 0 < min_share <= max_share <= 1");
    VESTA_REQUIRE(search->min_step >= 0, "the line search's min_step is negative or NaN");
    return VESTA_OK;
}

static vesta_status check_trust_region(const vesta_minimize_options *options)
{
    VESTA_REQUIRE(vesta_strategy_name(options->strategy), "%d is not a strategy",
                  options->strategy);
    VESTA_REQUIRE(options->initial_radius > 0 && isfinite(options->initial_radius),
                  "initial_radius must be positive and finite");
    VESTA_REQUIRE(options->min_radius > 0, "min_radius must be positive");
    VESTA_REQUIRE(options->max_radius == 0 || options->max_radius >= options->initial_radius,
                  "max_radius must be 0, or at least the initial_radius");
    VESTA_REQUIRE(options->min_step_quality >= 0, "min_step_quality is negative or NaN");
    VESTA_REQUIRE(options->min_diagonal >= 0 && options->min_diagonal <= options->max_diagonal,
                  "min_diagonal must be from 0 to max_diagonal");
    VESTA_REQUIRE(options->nonmonotonic_steps >= 0, "nonmonotonic_steps is negative");
    VESTA_REQUIRE(options->max_invalid_steps >= 0, "max_invalid_steps is negative");
    VESTA_REQUIRE(!options->follow_ceres ||
                      (!stopping_confirms(options) && options->jacobi_scaling >= 0),
                  "follow_ceres needs all three tolerances set, and a jacobi_scaling of 0 or 1");
    return check_line_search(&options->line_search);
}

vesta_status minimize_check_options(const vesta_minimize_options *options)
{
    VESTA_REQUIRE(options->max_iterations >= 0, "max_iterations is negative");
    VESTA_REQUIRE(options->max_seconds >= 0, "max_seconds is negative or NaN");
    VESTA_REQUIRE(!isnan(options->function_tolerance), "function_tolerance is NaN");
    VESTA_REQUIRE(!isnan(options->gradient_tolerance), "gradient_tolerance is NaN");
    VESTA_REQUIRE(!isnan(options->parameter_tolerance), "parameter_tolerance is NaN");
    VESTA_REQUIRE(options->forcing_tolerance >= 0, "forcing_tolerance is negative or NaN");
    VESTA_REQUIRE(options->max_linear_iterations > 0, "max_linear_iterations must be positive");
    VESTA_REQUIRE(options->min_linear_iterations >= 0 &&
                      options->min_linear_iterations <= options->max_linear_iterations,
                  "min_linear_iterations must be from 0 to max_linear_iterations");
    VESTA_REQUIRE(options->refinement_tolerance >= 0 && options->refinement_tolerance < 1,
                  "refinement_tolerance must be at least 0 and below 1");
    return check_trust_region(options);
}

vesta_minimize_summary minimize_blank_summary(void)
{
    return (vesta_minimize_summary){
        .initial_cost = NAN, .final_cost = NAN, .gradient_norm = NAN, .gradient_length = NAN};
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
