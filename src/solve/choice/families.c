/* The one file that names the families of methods. */
#include "solve/choice/choice.h"
#include "solve/cholesky/cholesky.h"
#include "solve/iterative/iterative.h"
#include "solve/qr/qr.h"

static const method_family *family_of(vesta_method method)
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

/* Gets ready for the checks that factoring is likely to need, so that their memory is predicted. */
static vesta_status expect_checks(refiner *chosen)
{
    const linear_method *method = chosen->method;
    if (method_is_cholesky(method))
        VESTA_TRY(singularity_analyze(&chosen->singularity));
    /* An FP32 factor is checked by refinement. */
    const bool single = method_is_cholesky(method) && method->precision == VESTA_PRECISION_SINGLE;
    return single || chosen->keeps_digits ? refinement_analyze(&chosen->refinement) : VESTA_OK;
}

vesta_status choice_analyze_named(const vesta_solver_options *options, bool keeps_digits,
                                  refiner *chosen)
{
    chosen->keeps_digits = keeps_digits;
    chosen->trusts_damping = options->damped;
    VESTA_TRY(method_analyze(chosen->method, family_of(options->method), options));
    VESTA_TRY(choice_settle_precision(options->precision, chosen));
    const bool bounded = options->damped && chosen->method->matrix->symmetry == VESTA_GENERAL;
    return bounded || chosen->method->use.judges_results ? VESTA_OK : expect_checks(chosen);
}
