#include "solve/qr_fallback.h"

#include <stdio.h>
#include <string.h>

typedef struct qr_fallback {
    vesta_solver_options options;
    vesta_solver *solver; /* NULL until it is needed. */
} qr_fallback;

vesta_status qr_fallback_allow(vesta_solver *self, const vesta_solver_options *options)
{
    const vesta_matrix *matrix = self->matrix;
    uint8_t *constant = NULL;
    if (options->constant_blocks) {
        VESTA_TRY(ARENA_ARRAY(&self->choice, constant, matrix_column_blocks(matrix)));
        memcpy(constant, options->constant_blocks, (size_t)matrix_column_blocks(matrix));
    }
    VESTA_TRY(ARENA_ARRAY(&self->choice, self->qr_fallback, 1));
    *self->qr_fallback = (qr_fallback){
        .options = {.method = matrix->is_dense ? VESTA_METHOD_DENSE_QR : VESTA_METHOD_SPARSE_QR,
                    .precision = options->precision == VESTA_PRECISION_EXTRA
                                     ? VESTA_PRECISION_EXTRA
                                     : VESTA_PRECISION_DOUBLE,
                    .damped = 1, /* So that a wide matrix is deficient, and is not transposed. */
                    .constant_blocks = constant,
                    .reference = options->reference,
                    .rank_tolerance = options->rank_tolerance}};
    return VESTA_OK;
}

void qr_fallback_destroy(vesta_solver *self)
{
    if (!self->qr_fallback)
        return;
    vesta_solver_destroy(self->qr_fallback->solver);
    self->qr_fallback->solver = self->stand_in = NULL;
}

static vesta_status factor_by_qr(vesta_matrix *matrix, qr_fallback *own)
{
    if (!own->solver) {
        const solver_use use = {.keeps_digits = true};
        VESTA_TRY(solver_create(matrix, &own->options, use, &own->solver));
        vesta_solver_report *report = &own->solver->report;
        (void)snprintf(report->method_reason, sizeof report->method_reason,
                       "the normal equations are too ill-conditioned");
    }
    return vesta_solver_factor(own->solver, NULL);
}

vesta_status qr_fallback_try(vesta_solver *self)
{
    if (!self->qr_fallback || self->given_shift || !self->family->inverse_form)
        return VESTA_OK;
    char message[ERROR_MESSAGE_BYTES];
    (void)snprintf(message, sizeof message, "%s", vesta_error_message());
    const vesta_status status = factor_by_qr(self->matrix, self->qr_fallback);
    if (status == VESTA_OK) {
        self->stand_in = self->qr_fallback->solver;
        return VESTA_OK;
    }
    /* A caller who goes on with a damping should not have to keep room for QR. */
    qr_fallback_destroy(self);
    if (status == VESTA_OUT_OF_DEVICE_MEMORY || status == VESTA_TOO_LARGE)
        error_describe("%s, and QR does not fit: %s", message, vesta_error_message());
    else if (status == VESTA_RANK_DEFICIENT || status == VESTA_NOT_FINITE)
        error_describe("%s", message);
    else
        return status;
    return VESTA_OK;
}
