/* Settling the precision, once the factor's size is known. */
#include "base/sizes.h"
#include "solve/refine/refinement.h"

/* What one multiprocessor does in a second, within a factor of two on every supported card. */
static const double single_flop_rate = 3.8e11;
static const double byte_rate = 1e10;

static const double step_latency = 2e-4; /* seconds: a step's launches and waits */
static const double flops_per_term = 22; /* of a product in twice the precision */
static const double least_gain = 16;     /* Steps that an FP64 factorization must cost. */
static const double usable_memory = 0.9;

/* How many refinement steps take as long as a factorization in FP64. */
static double steps_per_factorization(const vesta_solver *self)
{
    const vesta_device_properties *card = &self->device->properties;
    const vesta_matrix *matrix = self->matrix;
    const bool half_stored = matrix->is_dense && matrix->symmetry != VESTA_GENERAL;
    const double terms = (half_stored ? 1 : 2) * (double)matrix->value_count;
    const double bytes =
        2 * sizeof(float) * (double)self->report.factor_nonzeros + sizeof(double) * terms;
    const double flop_rate =
        card->multiprocessors * single_flop_rate / (double)card->single_to_double_ratio;
    const double step_seconds = step_latency + bytes / (card->multiprocessors * byte_rate) +
                                flops_per_term * terms / flop_rate;
    return self->report.factor_flops / flop_rate / step_seconds;
}

/*
 * The normal equations square the condition number, which makes a fallback likely. That risk is
 * worth taking only where FP32 is many times faster.
 */
static bool mixed_pays(const vesta_solver *self)
{
    return self->device->properties.backend == VESTA_BACKEND_CUDA &&
           (self->matrix->symmetry != VESTA_GENERAL || has_slow_doubles(self->device)) &&
           steps_per_factorization(self) >= least_gain;
}

/* Errs on the safe side, since FP64 alone may still fit. */
static bool fits_in_memory(const vesta_solver *self, int64_t factor_bytes)
{
    const vesta_matrix *matrix = self->matrix;
    const memory_ledger *ledger = &self->device->memory;
    const int64_t limit =
        ledger->budget > 0 ? ledger->budget : self->device->properties.memory_bytes;
    const double values = matrix->values ? 0 : sizeof(double) * (double)matrix->value_count;
    return (double)factor_bytes + values + (double)self->use.other_bytes +
               refinement_most_bytes(matrix) <=
           usable_memory * (double)(limit - ledger->bytes);
}

static vesta_status count_factor_bytes(vesta_solver *self, int64_t *bytes)
{
    arena counted = {.ledger = &self->device->memory, .counts_only = true};
    VESTA_TRY(self->family->reserve(self, &counted));
    *bytes = counted.bytes;
    return VESTA_OK;
}

static vesta_status add_refinement(vesta_solver *self, vesta_precision precision)
{
    self->report.precision = precision;
    return refinement_analyze(self);
}

/* A dense FP32 factor is rounded from an FP64 matrix, so the two take more room than one. */
static vesta_status use_mixed(vesta_solver *self, bool asked)
{
    int64_t double_bytes = 0;
    int64_t single_bytes = 0;
    VESTA_TRY(count_factor_bytes(self, &double_bytes));
    const vesta_status status = self->family->set_precision
                                    ? self->family->set_precision(self, VESTA_PRECISION_SINGLE)
                                    : VESTA_UNSUPPORTED;
    if (status == VESTA_UNSUPPORTED) {
        self->report.fallback = asked ? VESTA_FALLBACK_UNAVAILABLE : VESTA_FALLBACK_NONE;
        return VESTA_OK;
    }
    VESTA_TRY(status);
    VESTA_TRY(count_factor_bytes(self, &single_bytes));
    if (!asked && !fits_in_memory(self, larger(single_bytes, double_bytes)))
        return self->family->set_precision(self, VESTA_PRECISION_DOUBLE);
    VESTA_TRY(add_refinement(self, VESTA_PRECISION_MIXED));
    self->refinement->fallback_growth = larger(double_bytes - single_bytes, 0);
    if (!asked)
        self->refinement->affordable_steps = steps_per_factorization(self);
    return VESTA_OK;
}

vesta_status solver_settle_precision(vesta_solver *self, vesta_precision asked)
{
    if (asked == VESTA_PRECISION_MIXED || (asked == VESTA_PRECISION_AUTO && mixed_pays(self)))
        return use_mixed(self, asked == VESTA_PRECISION_MIXED);
    if (asked != VESTA_PRECISION_EXTRA)
        return VESTA_OK;
    if (!self->family->log_pivots)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "extra precision needs a factor, and %s has none",
                          vesta_method_name(self->report.method));
    return add_refinement(self, VESTA_PRECISION_EXTRA);
}
