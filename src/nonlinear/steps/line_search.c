/*
 * Backtracking by Armijo's condition. Each try is the minimum of the polynomial through the start
 * and the last two tries: Nocedal and Wright, "Numerical optimization" (2006), section 3.5.
 */
#include "nonlinear/steps/line_search.h"

#include "base/sizes.h"

#include <math.h>

enum {
    MOST_TERMS = 6, /* Three costs and three slopes. */
    BISECTIONS = 60
};

/* The cost at a share of the step, and its derivative. What is not known is NaN. */
typedef struct sample {
    double share, cost, slope;
} sample;

typedef struct polynomial {
    int terms;
    double coefficients[MOST_TERMS]; /* From the constant up. */
} polynomial;

static double value_at(const polynomial *self, double x)
{
    double value = 0;
    for (int k = self->terms - 1; k >= 0; k--)
        value = value * x + self->coefficients[k];
    return value;
}

static polynomial derivative_of(const polynomial *self)
{
    polynomial result = {.terms = self->terms - 1};
    for (int k = 1; k < self->terms; k++)
        result.coefficients[k - 1] = k * self->coefficients[k];
    return result;
}

/* Hermite's interpolation by divided differences, in which a slope repeats its node. */
static polynomial interpolate(const sample samples[3])
{
    double nodes[MOST_TERMS] = {0}, slopes[MOST_TERMS] = {0}, differences[MOST_TERMS] = {0};
    polynomial result = {0};
    for (int i = 0; i < 3; i++)
        for (int k = 0; isfinite(samples[i].cost) && k < (isfinite(samples[i].slope) ? 2 : 1);
             k++) {
            nodes[result.terms] = samples[i].share;
            slopes[result.terms] = samples[i].slope;
            differences[result.terms++] = samples[i].cost - samples[0].cost;
        }
    for (int order = 1; order < result.terms; order++)
        for (int k = result.terms - 1; k >= order; k--) {
            const double width = nodes[k] - nodes[k - order];
            differences[k] = width == 0 ? slopes[k] : (differences[k] - differences[k - 1]) / width;
        }
    for (int i = result.terms - 1; i >= 0; i--)
        for (int k = result.terms - 1; k >= 0; k--)
            result.coefficients[k] = (k > 0 ? result.coefficients[k - 1] : differences[i]) -
                                     nodes[i] * result.coefficients[k];
    return result;
}

/* The root of a polynomial that is monotonic between two points, or else the second point. */
static double find_root(const polynomial *self, double low, double high)
{
    const bool starts_negative = value_at(self, low) < 0;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (low + high) / 2;
        if ((value_at(self, middle) < 0) == starts_negative)
            low = middle;
        else
            high = middle;
    }
    return high;
}

/* The roots of each derivative part the interval into pieces with at most one root of the next. */
static double minimize_between(const polynomial *self, double low, double high)
{
    polynomial derivatives[MOST_TERMS] = {*self};
    for (int k = 1; k < self->terms; k++)
        derivatives[k] = derivative_of(&derivatives[k - 1]);
    double cuts[MOST_TERMS] = {low, high};
    int count = 2;
    for (int k = self->terms - 2; k >= 1; k--) {
        for (int i = count - 1; i >= 1; i--)
            cuts[i] = find_root(&derivatives[k], cuts[i - 1], cuts[i]);
        cuts[count++] = high;
    }
    double best = low;
    for (int i = 1; i < count; i++)
        if (value_at(self, cuts[i]) < value_at(self, best))
            best = cuts[i];
    return best;
}

/* The samples are the start, the last try, and the one before. */
static double next_share(const vesta_line_search *options, const sample samples[3])
{
    const double last = samples[1].share;
    const double low = options->min_share * last, high = options->max_share * last;
    if (!isfinite(samples[1].cost) || options->interpolation == VESTA_INTERPOLATION_BISECTION)
        return fmin(fmax(last / 2, low), high);
    const polynomial fit = interpolate(samples);
    return minimize_between(&fit, low, high);
}

static vesta_status try_share(linearization *linear, const double *whole, sample *at)
{
    backend *device = linear->device;
    VESTA_TRY(
        device->vectors->combine(device, linear->columns, at->share, NULL, whole, 0, linear->step));
    return linearization_try_cost(linear, &at->cost);
}

vesta_status line_search_shorten(step_solver *self, double slope, step_result *result)
{
    const vesta_line_search *options = &self->options->line_search;
    linearization *linear = self->linear;
    double *whole = linear->spare;
    const double cost = self->point->cost, least_fall = options->sufficient_decrease * slope;
    sample samples[3] = {{0, cost, -slope}, {1, result->cost, NAN}, {0, NAN, NAN}};
    sample *last = &samples[1];
    VESTA_TRY(backend_copy(linear->device, whole, linear->step, bytes_of_doubles(linear->columns)));
    bool has_failed = false;
    while (!has_failed && !(last->cost <= cost - least_fall * last->share)) {
        has_failed = ++result->line_search_steps >= options->max_steps;
        if (!has_failed && isfinite(last->cost) &&
            options->interpolation == VESTA_INTERPOLATION_CUBIC)
            VESTA_TRY(linearization_try_slope(linear, whole, &last->slope));
        const double share = next_share(options, samples);
        has_failed |= share * result->largest_change < options->min_step;
        samples[2] = *last;
        *last = (sample){has_failed ? 1 : share, NAN, NAN};
        VESTA_TRY(try_share(linear, whole, last));
    }
    result->cost = last->cost;
    return VESTA_OK;
}
