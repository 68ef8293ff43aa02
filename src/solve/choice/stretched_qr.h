/*
 * A dense row makes the normal equations dense, while sparse QR can stretch it. So AUTO tries that
 * first for such a matrix.
 */
#pragma once

#include "solve/choice/choice.h"

/*
 * Analyzes a blank refiner for sparse QR, and sets the choice's `cholesky_options`, if that is
 * faster than any Cholesky factorization and the context then holds at most `most_bytes`. Else the
 * refiner stays blank.
 */
VESTA_NODISCARD vesta_status stretched_qr_try(method_choice *choice,
                                              const vesta_solver_options *options,
                                              bool keeps_digits, int64_t most_bytes,
                                              refiner *chosen);
