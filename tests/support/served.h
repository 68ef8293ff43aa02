/* The table "What each method accepts" of docs/limits.md, so that no refusal passes unnoticed. */
#pragma once

#include "vesta/solver.h"

#include <stdbool.h>

static inline bool is_iterative(vesta_method method)
{
    return method == VESTA_METHOD_ITERATIVE_SCHUR || method == VESTA_METHOD_CGNR ||
           method == VESTA_METHOD_CG;
}

static inline bool is_qr(vesta_method method)
{
    return method == VESTA_METHOD_DENSE_QR || method == VESTA_METHOD_SPARSE_QR;
}

static inline bool serves_matrix(vesta_method method, bool symmetric, bool dense_layout)
{
    if (dense_layout && method != VESTA_METHOD_AUTO && method != VESTA_METHOD_DENSE_CHOLESKY &&
        method != VESTA_METHOD_DENSE_QR)
        return false;
    return symmetric ? !is_qr(method) && method != VESTA_METHOD_CGNR : method != VESTA_METHOD_CG;
}

static inline bool serves_precision(const vesta_solver_options *options)
{
    const bool iterative = is_iterative(options->method);
    if (options->precision == VESTA_PRECISION_SINGLE)
        return !iterative && options->method != VESTA_METHOD_DENSE_QR && !options->reference;
    return !iterative || (options->precision != VESTA_PRECISION_EXTRA && !options->reference);
}

/* Whether vesta_solver_analyze() must take these options. If not, it must refuse them. */
static inline bool must_serve(const vesta_solver_options *options, bool symmetric,
                              bool dense_layout)
{
    return serves_matrix(options->method, symmetric, dense_layout) && serves_precision(options);
}
