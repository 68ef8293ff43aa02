#include "covariance_trials.h"

#include "harness.h"

#include <math.h>

trial trial_of(const sample *matrix, matrix_form form, vesta_method method)
{
    return (trial){matrix, form, solver_options(method, VESTA_PRECISION_AUTO), NULL, NULL, false};
}

vesta_covariance_source check_trial(vesta_context *context, trial tried, const double *inverse)
{
    fixture opened = fixture_open(context, tried.matrix, tried.form, tried.options);
    const pair_list pairs = marginals_and_others(tried.matrix, tried.form, 12);
    vesta_covariance *covariance = covariance_for(&opened, &pairs);
    DECLARE(vesta_damping, damping);
    damping.vector = tried.damping;
    double *values = scratch_filled(covariance_report(covariance).value_count, INFINITY);
    vesta_status status = vesta_covariance_factor(covariance, &damping);
    if (status == VESTA_OK)
        status = vesta_covariance_compute(covariance, values, VESTA_MEMORY_HOST);
    if (!tried.may_refuse || status != VESTA_NOT_POSITIVE_DEFINITE) {
        check_status(__FILE__, __LINE__, status,
                     tried.undetermined ? VESTA_RANK_DEFICIENT : VESTA_OK, NULL);
        check_pairs_within(PROMISED_ERROR, &pairs, values, tried.matrix->columns, inverse,
                           tried.undetermined);
        uint8_t *flags = SCRATCH(uint8_t, tried.matrix->columns);
        CHECK_OK(vesta_covariance_undetermined_blocks(covariance, flags));
        for (int64_t block = 0; block < tried.matrix->column_blocks; block++)
            CHECK(flags[block] == (tried.undetermined && tried.undetermined[block]));
    }
    const vesta_covariance_source source = covariance_report(covariance).source;
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    return source;
}

vesta_covariance_source check_refused(vesta_context *context, trial tried)
{
    fixture opened = fixture_open(context, tried.matrix, tried.form, tried.options);
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    const vesta_status status = vesta_covariance_factor(covariance, NULL);
    if (status == VESTA_OK)
        CHECK(isnan(covariance_values(covariance, VESTA_NOT_POSITIVE_DEFINITE)[0]));
    else
        CHECK_FAILS(status, VESTA_NOT_POSITIVE_DEFINITE, "gauge");
    const vesta_covariance_source source = covariance_report(covariance).source;
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    return source;
}

sample *two_blocks(int32_t rows, int32_t first, int32_t second)
{
    sample *self = sample_begin("two blocks", 2, 2);
    sample_add_column(self, first);
    sample_add_column(self, second);
    sample_add_row(self, rows);
    sample_add_cell(self, 0);
    sample_add_cell(self, 1);
    sample_finish(self, false);
    return self;
}

void weaken(const sample *matrix, int64_t column, double gap)
{
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.column == column)
            *entry.value = entry.value[-1] + gap * *entry.value;
}

const double *marginals_of(const sample *matrix, vesta_solver_options options)
{
    vesta_context *context = test_context();
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    CHECK_OK(vesta_covariance_factor(covariance, NULL));
    const double *values = covariance_values(covariance, VESTA_OK);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    finish_context(context);
    return values;
}
