#pragma once

#include "solve/method/method.h"

extern const method_family cholesky_family;

/* What a method of that family holds. Each may be NULL. */
typedef struct cholesky_parts {
    const schur_complement *schur;
    const factorization *factor;
    const front_plan *plan; /* Only for a back end's sparse factor. */
    bool is_reference;
} cholesky_parts;

cholesky_parts cholesky_parts_of(const linear_method *self);

/* Solves with the whole factor, eliminated blocks included, in place and in solving order. */
VESTA_NODISCARD vesta_status cholesky_sweep(linear_method *self, sweep_extent extent,
                                            vector_panel ordered);
