/* What messages and the tool call each method, precision, fallback and ordering. */
#include "base/sizes.h"
#include "vesta/solver.h"

const char *vesta_method_name(vesta_method method)
{
    static const char *const names[] = {
        "auto",        "dense-cholesky", "sparse-cholesky", "dense-qr", "sparse-qr",
        "dense-schur", "sparse-schur",   "iterative-schur", "cgnr",     "cg"};
    return NAME_IN(names, method);
}

const char *vesta_precision_name(vesta_precision precision)
{
    static const char *const names[] = {"auto", "double", "single", "mixed", "extra"};
    return NAME_IN(names, precision);
}

const char *vesta_fallback_name(vesta_fallback fallback)
{
    static const char *const names[] = {"none",       "unavailable", "breakdown",
                                        "stagnation", "many-solves", "factor-needed"};
    return NAME_IN(names, fallback);
}

const char *vesta_ordering_name(vesta_ordering ordering)
{
    static const char *const names[] = {"auto", "nested-dissection", "minimum-degree", "natural"};
    return NAME_IN(names, ordering);
}
