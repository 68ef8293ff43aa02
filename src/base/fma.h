#pragma once

#include <math.h>

/*
 * Marks a host function whose loops call fma(). Without the instruction that is a call, and no loop
 * around it is vectorized. A clone is chosen while the program loads, which is too early for
 * ThreadSanitizer.
 */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(VESTA_SANITIZE_THREADS)
#define WITH_FMA_IF_PRESENT __attribute__((target_clones("fma", "default")))
#else
#define WITH_FMA_IF_PRESENT
#endif
