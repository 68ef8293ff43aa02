/* The kinds of the functors in functors.hpp, for tests that are written in C. */
#pragma once

#include "vesta/kind.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The measurement of `logarithm`. Its size is no multiple of a double's. */
typedef struct logarithm_term {
    float target;
    int32_t power, sign;
} logarithm_term;

typedef struct functor_kinds {
    const vesta_residual_kind *pinhole, *mixture, *elementary, *logarithm, *ten_blocks;
} functor_kinds;

/* The first is compiled by nvcc, or for the emulator, or else as C++ too. */
functor_kinds kinds_from_cu(void);
functor_kinds kinds_from_cpp(void);

#ifdef __cplusplus
}
#endif
