#ifndef VESTA_BENCH_EXACT_STEP_H
#define VESTA_BENCH_EXACT_STEP_H

#include "dataset.h"
#include "settings.h"

/*
 * Checks, times and records the first step of Levenberg-Marquardt: a factorization with a damping
 * vector and a solve from the residuals, with every array in `memory`. From host memory, which is
 * pageable, the step begins with the upload of the Jacobian.
 */
void measure_exact_step(const settings *chosen, vesta_context *context, const char *path,
                        dataset *data, vesta_memory memory);

#endif
