/**
 * The reference: LAPACK, CHOLMOD and SPQR behind Vesta's solver API, to check results by.
 *
 * It is a library of its own, libvesta_ref, because SPQR and CHOLMOD's supernodal module are under
 * the GPL, which then covers a program that is distributed with it. libvesta links none of that.
 */
#ifndef VESTA_REFERENCE_H
#define VESTA_REFERENCE_H

#include "vesta/solver.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The value for `vesta_solver_options.reference`. It is never NULL and needs no release.
 *
 * The reference needs a CPU context and a libvesta of the same version, and factors in FP64.
 * CHOLMOD and SPQR choose their own orderings, and allocate outside the context's budget and
 * counts. They may call METIS, which reseeds rand() and touches signal handlers; libvesta itself
 * does neither.
 */
VESTA_API const vesta_reference *vesta_reference_suitesparse(void);

#ifdef __cplusplus
}
#endif
#endif
