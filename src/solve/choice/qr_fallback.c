#include "solve/choice/qr_fallback.h"

#include <stdio.h>
#include <string.h>

vesta_status qr_fallback_create(vesta_matrix *matrix, const vesta_solver_options *options,
                                arena *host, qr_fallback **created)
{
    uint8_t *constant = NULL;
    if (options->constant_blocks) {
        VESTA_TRY(ARENA_ARRAY(host, constant, matrix_column_blocks(matrix)));
        memcpy(constant, options->constant_blocks, (size_t)matrix_column_blocks(matrix));
    }
    VESTA_TRY(ARENA_ARRAY(host, *created, 1));
    qr_fallback *self = *created;
    const bool extra = options->precision == VESTA_PRECISION_EXTRA;
    self->options = (vesta_solver_options){
        .method = matrix->is_dense ? VESTA_METHOD_DENSE_QR : VESTA_METHOD_SPARSE_QR,
        .precision = extra ? VESTA_PRECISION_EXTRA : VESTA_PRECISION_DOUBLE,
        .damped = 1, /* So that a wide matrix is deficient, and is not transposed. */
        .constant_blocks = constant,
        .reference = options->reference,
        .rank_tolerance = options->rank_tolerance};
    self->method = method_blank(matrix, (solver_use){0});
    self->refiner = refiner_blank(&self->method);
    return VESTA_OK;
}

void qr_fallback_release(qr_fallback *self)
{
    refiner_release(&self->refiner);
    method_release(&self->method);
}

static vesta_status factor_by_qr(qr_fallback *self)
{
    if (!self->method.family)
        VESTA_TRY(choice_analyze_named(&self->options, true, &self->refiner));
    VESTA_TRY(refiner_start_factor(&self->refiner, &(const vesta_damping){0}));
    return refiner_factor(&self->refiner, true);
}

vesta_status qr_fallback_factor(qr_fallback *self, bool *factored)
{
    char message[ERROR_MESSAGE_BYTES];
    (void)snprintf(message, sizeof message, "%s", vesta_error_message());
    const vesta_status status = factor_by_qr(self);
    *factored = status == VESTA_OK;
    if (*factored)
        return VESTA_OK;
    /* A caller who goes on with a damping should not have to keep QR's memory. */
    qr_fallback_release(self);
    if (status == VESTA_OUT_OF_DEVICE_MEMORY || status == VESTA_TOO_LARGE)
        error_describe("%s, and QR does not fit: %s", message, vesta_error_message());
    else if (status == VESTA_RANK_DEFICIENT || status == VESTA_NOT_FINITE)
        error_describe("%s", message);
    else
        return status;
    return VESTA_OK;
}
