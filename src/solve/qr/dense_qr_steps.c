/* The steps that Householder QR and CholeskyQR2 share. */
#include "solve/qr/dense_qr.h"

#include "formulas/dense.h"

/* One round of inverse iteration overestimates the least singular value by less than this. */
static const double estimate_margin = 30;

static vesta_status fetch_numbers(const dense_qr *self, double *to, const double *from)
{
    return self->device->runtime->fetch(self->device, to, from, bytes_of_doubles(self->columns));
}

vesta_status dense_qr_weigh(dense_qr *self, const qr_request *request, const double *squares)
{
    double *shift = self->pivots;
    VESTA_TRY(fetch_numbers(self, self->fetched, squares));
    if (request->shift)
        VESTA_TRY(fetch_numbers(self, shift, request->shift));
    if (request->advice)
        VESTA_TRY(self->device->runtime->fetch(self->device, self->advice, request->advice,
                                               self->columns * (int64_t)sizeof *self->advice));
    for (int64_t j = 0; j < self->columns; j++) {
        const qr_weight weight = qr_weigh(request, self->fetched[j], request->shift ? shift[j] : 0,
                                          self->constant && self->constant[j],
                                          request->advice ? self->advice[j] : (qr_advice){0});
        self->weights[j] = weight;
        self->host_numbers.scales[j] = weight.scale;
        self->host_numbers.damping[j] = weight.damping;
        self->host_numbers.squared_damping[j] = weight.damping * weight.damping;
    }
    return backend_copy(self->device, self->numbers.scales, self->host_numbers.scales,
                        bytes_of_doubles(COLUMN_NUMBERS * self->columns));
}

vesta_status dense_qr_take_diagonal(const dense_qr *self, dense_matrix square)
{
    dense_matrix diagonal = dense_columns(square.values, 1, self->columns);
    diagonal.leading = square.leading + 1;
    return self->steps->scale(
        self->algebra,
        (dense_scaling){.to = dense_columns(self->vector, 1, self->columns), .from = diagonal});
}

vesta_status dense_qr_fetch_diagonal(const dense_qr *self, dense_matrix square)
{
    VESTA_TRY(dense_qr_take_diagonal(self, square));
    return fetch_numbers(self, self->fetched, self->vector);
}

vesta_status dense_qr_is_above(const dense_qr *self, dense_matrix square, double bound, bool *above)
{
    const dense_matrix iterate = dense_columns(self->vector, self->columns, 1);
    double squares[2] = {0};
    VESTA_TRY(self->device->vectors->draw_probe(self->device, self->columns, (damped_diagonal){0},
                                                NULL, 0, self->vector));
    for (int half = 0; half < 2; half++) {
        VESTA_TRY(self->steps->divide(self->algebra, square, half == 0, iterate));
        VESTA_TRY(context_reduce(self->matrix->context, REDUCE_SQUARES, self->columns, self->vector,
                                 NULL, 1, &squares[half]));
    }
    *above = sqrt(squares[0] / squares[1]) > estimate_margin * bound;
    return VESTA_OK;
}

vesta_status dense_qr_copy(const dense_qr *self, int64_t rows, dense_matrix from, dense_matrix to)
{
    return to.columns == 1
               ? backend_copy(self->device, to.values, from.values, bytes_of_doubles(rows))
               : copy_columns(self->device, rows, to.columns, to.values, to.leading, from.values,
                              from.leading);
}
