/* Checking the options, and handing them to the family of the method. */
#include "solve/qr_fallback.h"
#include "solve/refine/refinement.h"
#include "solve/refine/singularity.h"

#include <string.h>

static vesta_status check_options(const vesta_solver_options *options)
{
    VESTA_REQUIRE(vesta_method_name(options->method), "%d is not a method", options->method);
    VESTA_REQUIRE(vesta_precision_name(options->precision), "%d is not a precision",
                  options->precision);
    VESTA_REQUIRE(vesta_ordering_name(options->ordering), "%d is not an ordering",
                  options->ordering);
    VESTA_REQUIRE(options->rank_tolerance < 1, "the rank_tolerance, %g, is not below 1",
                  options->rank_tolerance);
    VESTA_REQUIRE(options->reserved == 0, "the solver options' reserved field is not zero");
    VESTA_REQUIRE(!options->reference || strcmp(options->reference->version, vesta_version()) == 0,
                  "the reference library is version %s, but Vesta is %s",
                  options->reference->version, vesta_version());
    return VESTA_OK;
}

static const solver_family *family_of(vesta_method method)
{
    switch (method) {
    case VESTA_METHOD_DENSE_QR:
    case VESTA_METHOD_SPARSE_QR:
        return &qr_family;
    case VESTA_METHOD_ITERATIVE_SCHUR:
    case VESTA_METHOD_CGNR:
    case VESTA_METHOD_CG:
        return &iterative_family;
    default:
        return &cholesky_family;
    }
}

vesta_status solver_require_sparse(const vesta_matrix *matrix, vesta_method method)
{
    if (!matrix->is_dense)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_UNSUPPORTED, "%s needs a sparse matrix, and this one is dense",
                      vesta_method_name(method));
}

/* Gets ready for the checks that factoring is likely to need, so that their memory is predicted. */
static vesta_status expect_checks(vesta_solver *self, const vesta_solver_options *options)
{
    if (self->use.judges_results || options->damped)
        return VESTA_OK;
    const bool cholesky = self->family->inverse_form != NULL;
    if (cholesky)
        VESTA_TRY(singularity_analyze(self));
    /* An FP32 factor is checked by refinement. */
    const bool single = cholesky && self->report.precision == VESTA_PRECISION_SINGLE;
    return single || self->use.keeps_digits ? refinement_analyze(self) : VESTA_OK;
}

vesta_status solver_analyze_method(vesta_solver *self, const vesta_solver_options *options)
{
    vesta_solver_report *report = &self->report;
    report->method = options->method;
    vesta_solver_options plain = *options;
    if (plain.precision != VESTA_PRECISION_SINGLE)
        plain.precision = VESTA_PRECISION_DOUBLE;
    report->precision = plain.precision;
    report->ordering = VESTA_ORDERING_NATURAL;
    self->family = family_of(options->method);
    VESTA_TRY(self->family->analyze(self, &plain));
    report->eliminated_blocks = self->partition.eliminated_blocks;
    report->reduced_columns = self->partition.kept_columns;
    VESTA_TRY(solver_settle_precision(self, options->precision));
    return expect_checks(self, options);
}

vesta_status solver_analyze(vesta_solver *self, const vesta_solver_options *options)
{
    VESTA_TRY(check_options(options));
    if (options->reference && !context_shares_host_memory(self->matrix->context))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "the reference needs a context on the CPU back end");
    if (options->method != VESTA_METHOD_AUTO)
        return solver_analyze_method(self, options);
    self->use.keeps_digits = self->matrix->symmetry == VESTA_GENERAL &&
                             options->precision != VESTA_PRECISION_SINGLE &&
                             !self->use.judges_results;
    VESTA_TRY(solver_choose_method(self, options));
    return self->use.keeps_digits ? qr_fallback_allow(self, options) : VESTA_OK;
}
