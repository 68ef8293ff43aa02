/*
 * Work on arrays that is written once for every back end. A pass is a struct, and apply() does one
 * of its items. A back end gives a `Runner`:
 *
 *     static vesta_status run(backend *, int64_t count, Pass pass);  // apply() for each item
 *     static void lower(int32_t *, int64_t);                         // an atomic minimum
 *     static void raise(unsigned long long *, unsigned long long);   // an atomic maximum
 *     static constexpr int LANES;  // How many items share one residual's derivatives.
 */
#pragma once

#include "backend/models.h"
#include "base/formula.h"

#ifdef __CUDACC__
#define PASS_ITEM static inline __device__
#else
#define PASS_ITEM static inline
#endif
