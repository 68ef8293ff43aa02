/* The tool's one use of libvesta_ref, which is optional because it links code under the GPL. */
#pragma once

#include "vesta/solver.h"

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

/* NULL in a build without it. */
static inline const vesta_reference *suitesparse_reference(void)
{
#ifdef VESTA_HAVE_REFERENCE
    return vesta_reference_suitesparse();
#else
    return NULL;
#endif
}
