/* The reference's dense QR: LAPACK's, with column pivoting. */
#include "formulas/dense.h"
#include "host/runtime/blas.h"
#include "qr.h"

#include <limits.h>
#include <string.h>

typedef struct lapack_qr {
    reference_qr base;
    int rows, columns, reflectors;
    double *values, *taus, *work;
    int *chosen;
} lapack_qr;

static vesta_status reserve(reference_qr *base, arena *memory)
{
    lapack_qr *self = (lapack_qr *)base;
    const int64_t columns = base->columns;
    VESTA_TRY(REFERENCE_ARRAY(base->owner, memory, self->values, (base->rows + columns) * columns));
    VESTA_TRY(REFERENCE_ARRAY(base->owner, memory, self->taus, columns));
    VESTA_TRY(REFERENCE_ARRAY(base->owner, memory, self->chosen, columns));
    return REFERENCE_ARRAY(base->owner, memory, self->work, qr_work_count(columns));
}

static void store(void *user, int64_t row, int64_t column, double value)
{
    const lapack_qr *self = user;
    self->values[row + column * self->rows] = value;
}

static vesta_status factor(reference_qr *base, double tolerance)
{
    (void)tolerance; /* The weights' limits hold it. */
    lapack_qr *self = (lapack_qr *)base;
    const int work_count = qr_work_count(base->columns);
    int info = 0;
    self->rows = (int)base->stacked_rows;
    self->columns = (int)base->columns;
    self->reflectors = (int)smaller(self->rows, self->columns);
    memset(self->values, 0, (size_t)self->rows * self->columns * sizeof *self->values);
    memset(self->chosen, 0, (size_t)self->columns * sizeof *self->chosen);
    reference_qr_visit(base, store, self);
    dgeqp3_(&self->rows, &self->columns, self->values, &self->rows, self->chosen, self->taus,
            self->work, &work_count, &info);
    for (int64_t step = 0; step < self->columns; step++)
        base->order[step] = self->chosen[step] - 1;
    for (; base->rank < self->reflectors; base->rank++) {
        const double pivot = base->pivots[base->rank] = self->values[base->rank * (self->rows + 1)];
        if (qr_is_dependent(pivot, base->weights[base->order[base->rank]]))
            break;
    }
    return VESTA_OK;
}

static void reflect(reference_qr *base, bool transposed)
{
    const lapack_qr *self = (lapack_qr *)base;
    const int vectors = 1;
    int info = 0;
    dorm2r_("L", transposed ? "T" : "N", &self->rows, &vectors, &self->reflectors, self->values,
            &self->rows, self->taus, base->vector, &self->rows, self->work, &info, 1, 1);
}

static void divide(reference_qr *base, bool transposed)
{
    const lapack_qr *self = (lapack_qr *)base;
    const int rank = (int)base->rank;
    const int vectors = 1;
    const double one = 1;
    dtrsm_("L", "U", transposed ? "T" : "N", "N", &rank, &vectors, &one, self->values, &self->rows,
           base->vector, &rank, 1, 1, 1, 1);
}

vesta_status lapack_qr_create(backend *owner, int64_t rows, int64_t columns, reference_qr **created)
{
    static const qr_library library = {NULL, reserve, factor, reflect, divide};
    if (rows + columns >= INT_MAX) {
        services_of(owner)->error_describe("the matrix has more rows than LAPACK can take");
        return VESTA_TOO_LARGE;
    }
    VESTA_TRY(services_of(owner)->object_allocate(sizeof(lapack_qr), (void *)created));
    (*created)->base = dense_qr_size(rows, columns);
    (*created)->library = &library;
    return VESTA_OK;
}
