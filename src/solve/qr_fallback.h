/*
 * The normal equations square the condition number. Where that leaves AUTO no usable factor of an
 * undamped least-squares problem, a second solver factors the same matrix by QR, and stands in
 * until the next factorization.
 */
#ifndef VESTA_SOLVE_QR_FALLBACK_H
#define VESTA_SOLVE_QR_FALLBACK_H

#include "solve/solver.h"

/* Keeps what the second solver will need of the options, whose arrays are the caller's. */
VESTA_NODISCARD vesta_status qr_fallback_allow(vesta_solver *self,
                                               const vesta_solver_options *options);

/*
 * Lets QR take over, if that is allowed, fits in memory and finds the full rank. Otherwise the
 * status is still VESTA_OK, so that the caller can report its own failure, whose message stands.
 */
VESTA_NODISCARD vesta_status qr_fallback_try(vesta_solver *self);

void qr_fallback_destroy(vesta_solver *self);

#endif
