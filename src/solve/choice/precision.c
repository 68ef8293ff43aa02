/*
 * Settling the precision, once the factor's size is known. AUTO takes MIXED where an FP64
 * factorization costs as much as many steps of refinement, and where a fallback would still fit.
 */
#include "base/sizes.h"
#include "solve/choice/choice.h"

static const double flops_per_term = 22; /* of a product in twice the precision */
static const double least_gain = 16;     /* Steps that an FP64 factorization must cost. */
static const double usable_memory = 0.9;

/* How many refinement steps take as long as a factorization in FP64. */
static double steps_per_factorization(const linear_method *self)
{
    const cost_model *costs = &self->device->costs;
    const vesta_matrix *matrix = self->matrix;
    const bool half_stored = matrix->is_dense && matrix->symmetry != VESTA_GENERAL;
    const double terms = (half_stored ? 1 : 2) * (double)matrix->value_count;
    const double bytes = 2 * sizeof(float) * (double)self->factor_nonzeros + sizeof(double) * terms;
    const double step_seconds = costs->step_seconds + bytes / costs->byte_rate +
                                flops_per_term * terms / costs->double_flop_rate;
    return self->factor_flops / costs->double_flop_rate / step_seconds;
}

/*
 * The normal equations square the condition number, which makes a fallback likely. That risk is
 * worth taking only where FP32 is many times faster.
 */
static bool mixed_pays(const linear_method *self)
{
    const cost_model *costs = &self->device->costs;
    return costs->single_flop_rate > costs->double_flop_rate &&
           (self->matrix->symmetry != VESTA_GENERAL || has_slow_doubles(self->device)) &&
           steps_per_factorization(self) >= least_gain;
}

/* Errs on the safe side, since FP64 alone may still fit. */
static bool fits_in_memory(const linear_method *self, int64_t factor_bytes)
{
    const vesta_matrix *matrix = self->matrix;
    const memory_ledger *ledger = &self->device->memory;
    const int64_t limit =
        ledger->budget > 0 ? ledger->budget : self->device->properties.memory_bytes;
    const double values = matrix->values ? 0 : sizeof(double) * (double)matrix->value_count;
    const double copy =
        self->reblocked ? sizeof(double) * (double)method_blocks(self)->value_count : 0;
    return (double)factor_bytes + values + copy + (double)self->use.other_bytes +
               refinement_most_bytes(method_operator(self)) <=
           usable_memory * (double)(limit - ledger->bytes);
}

static vesta_status count_factor_bytes(linear_method *self, int64_t *bytes)
{
    arena counted = {.ledger = &self->device->memory, .counts_only = true};
    VESTA_TRY(self->family->reserve(self, &counted));
    *bytes = counted.bytes;
    return VESTA_OK;
}

/* A dense FP32 factor is rounded from an FP64 matrix, so the two take more memory than one. */
static vesta_status use_mixed(refiner *chosen, bool asked)
{
    linear_method *method = chosen->method;
    int64_t double_bytes = 0;
    int64_t single_bytes = 0;
    VESTA_TRY(count_factor_bytes(method, &double_bytes));
    const vesta_status status = method_set_precision(method, VESTA_PRECISION_MIXED);
    if (status == VESTA_UNSUPPORTED) {
        chosen->fallback = asked ? VESTA_FALLBACK_UNAVAILABLE : VESTA_FALLBACK_NONE;
        return VESTA_OK;
    }
    VESTA_TRY(status);
    VESTA_TRY(count_factor_bytes(method, &single_bytes));
    if (!asked && !fits_in_memory(method, larger(single_bytes, double_bytes)))
        return method_set_precision(method, VESTA_PRECISION_DOUBLE);
    chosen->fallback_growth = larger(double_bytes - single_bytes, 0);
    if (!asked)
        chosen->affordable_steps = steps_per_factorization(method);
    return refinement_analyze(&chosen->refinement);
}

vesta_status choice_settle_precision(vesta_precision asked, refiner *chosen)
{
    const linear_method *method = chosen->method;
    if (asked == VESTA_PRECISION_MIXED || (asked == VESTA_PRECISION_AUTO && mixed_pays(method)))
        return use_mixed(chosen, asked == VESTA_PRECISION_MIXED);
    if (asked != VESTA_PRECISION_EXTRA)
        return VESTA_OK;
    if (!method_is_direct(method))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "extra precision needs a factor, and %s has none",
                          vesta_method_name(method->kind));
    chosen->extra = true;
    return refinement_analyze(&chosen->refinement);
}
