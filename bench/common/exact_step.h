#pragma once

#include "dataset.h"
#include "settings.h"

/*
 * Checks, times and records the first step of Levenberg-Marquardt: a factorization with a damping
 * vector and a solve from the residuals, with every array in `memory`. From host memory, which is
 * pageable, the step begins with the upload of the Jacobian.
 */
void measure_exact_step(const settings *chosen, vesta_context *context, const char *path,
                        dataset *data, vesta_memory memory);

/* The step's problem in host memory, to check the answer by. */
typedef struct linearization {
    const dataset *data;
    const uint8_t *constant_blocks;
    int64_t columns;
    double *jacobian;
    double *residuals;
    double *damping;
} linearization;

/* From a model's Jacobian and residuals, in device memory. */
linearization linearization_download(vesta_context *context, const dataset *data,
                                     vesta_matrix *jacobian, const double *residuals);
void linearization_release(const linearization *self);

/* Normwise, for the normal equations with their columns scaled to equal lengths. */
double linearization_backward_error(const linearization *self, const double *x);

/* Solves for the step as often as the settings ask, and returns it. */
typedef double *peer_step(const settings *chosen, const linearization *problem, series *analyze,
                          series *factor, series *solve);

/* The same for another library, in host memory. */
void measure_peer_step(const settings *chosen, vesta_context *context, const char *path,
                       dataset *data, const char *solver, peer_step *peer);
