/*
 * The normal equations square the condition number. Where that leaves AUTO no usable factor of an
 * undamped least-squares problem, a second method factors the same matrix by QR.
 */
#pragma once

#include "solve/choice/choice.h"

typedef struct qr_fallback {
    vesta_solver_options options;
    linear_method method; /* Blank until it is needed. */
    refiner refiner;
} qr_fallback;

/* Copies what QR will need of the options into the arena, which also holds the result. */
VESTA_NODISCARD vesta_status qr_fallback_create(vesta_matrix *matrix,
                                                const vesta_solver_options *options, arena *host,
                                                qr_fallback **created);
void qr_fallback_release(qr_fallback *self);

/*
 * Factors, and says whether QR fits in memory and finds the full rank. If not, the status is still
 * VESTA_OK, so that the caller can report its own failure, whose message stands.
 */
VESTA_NODISCARD vesta_status qr_fallback_factor(qr_fallback *self, bool *factored);
