/* Trying a covariance on an ill-conditioned matrix, from its analysis to its values. */
#pragma once

#include "pairs.h"

#define PROMISED_ERROR 1e-6

typedef struct trial {
    const sample *matrix;
    matrix_form form;
    vesta_solver_options options;
    const double *damping;       /* NULL for none */
    const uint8_t *undetermined; /* What is expected; NULL for no block. */
    bool may_refuse;
} trial;

trial trial_of(const sample *matrix, matrix_form form, vesta_method method);

/* Marginals and other pairs must match the inverse. Returns where they came from. */
vesta_covariance_source check_trial(vesta_context *context, trial tried, const double *inverse);

/* Returns the source, which tells whether the refusal needed double-double arithmetic. */
vesta_covariance_source check_refused(vesta_context *context, trial tried);

/* One row block, with a cell in each of two column blocks. */
sample *two_blocks(int32_t rows, int32_t first, int32_t second);

/* Makes a column equal to the one before it in its block, but for `gap` times what it was. */
void weaken(const sample *matrix, int64_t column, double gap);

/* In a context of its own. */
const double *marginals_of(const sample *matrix, vesta_solver_options options);
