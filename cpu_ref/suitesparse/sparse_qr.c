/* The reference's sparse QR: SPQR's, which analyzes anew at each factorization. */
#include "qr.h"

#include <SuiteSparseQR_C.h>
#include <string.h>

typedef struct sparse_qr {
    reference_qr base;
    cholmod_common common;
    cholmod_sparse *triangle;   /* R, by columns */
    cholmod_sparse *reflectors; /* A Householder vector in each column. */
    cholmod_dense *taus;
    size_t place_count;
    int64_t *places; /* [place_count] each row's place among the reflectors' */
    double *spare;   /* As long as the vector. */
} sparse_qr;

static void free_factor(sparse_qr *self)
{
    self->places =
        cholmod_l_free(self->place_count, sizeof *self->places, self->places, &self->common);
    cholmod_l_free_sparse(&self->triangle, &self->common);
    cholmod_l_free_sparse(&self->reflectors, &self->common);
    cholmod_l_free_dense(&self->taus, &self->common);
}

static void release(reference_qr *base)
{
    free_factor((sparse_qr *)base);
    cholmod_l_finish(&((sparse_qr *)base)->common);
}

/* SPQR allocates its factor for itself. */
static vesta_status reserve(reference_qr *base, arena *memory)
{
    return REFERENCE_ARRAY(base->owner, memory, ((sparse_qr *)base)->spare,
                           base->rows + base->columns);
}

/* Without arrays, only counts. */
static void append(void *user, int64_t row, int64_t column, double value)
{
    cholmod_triplet *list = user;
    if (list->x) {
        ((int64_t *)list->i)[list->nnz] = row;
        ((int64_t *)list->j)[list->nnz] = column;
        ((double *)list->x)[list->nnz] = value;
    }
    list->nnz++;
}

/* NULL on failure. */
static cholmod_sparse *stacked_matrix(sparse_qr *self)
{
    cholmod_triplet counter = {0};
    reference_qr_visit(&self->base, append, &counter);
    cholmod_triplet *list =
        cholmod_l_allocate_triplet((size_t)self->base.stacked_rows, (size_t)self->base.columns,
                                   counter.nnz, 0, CHOLMOD_REAL, &self->common);
    if (!list)
        return NULL;
    reference_qr_visit(&self->base, append, list);
    cholmod_sparse *matrix = cholmod_l_triplet_to_sparse(list, 0, &self->common);
    cholmod_l_free_triplet(&list, &self->common);
    return matrix;
}

/* A column of a sparse matrix. */
typedef struct column_entries {
    int64_t count;
    const int64_t *rows;
    const double *values;
} column_entries;

static column_entries column_of(const cholmod_sparse *matrix, int64_t column)
{
    const int64_t *starts = (const int64_t *)matrix->p + column;
    return (column_entries){starts[1] - starts[0], (const int64_t *)matrix->i + starts[0],
                            (const double *)matrix->x + starts[0]};
}

static double dot(column_entries column, const double *vector)
{
    double sum = 0;
    for (int64_t k = 0; k < column.count; k++)
        sum += column.values[k] * vector[column.rows[k]];
    return sum;
}

static void subtract(column_entries column, double times, double *vector)
{
    for (int64_t k = 0; k < column.count; k++)
        vector[column.rows[k]] -= times * column.values[k];
}

static vesta_status factor(reference_qr *base, double tolerance)
{
    sparse_qr *self = (sparse_qr *)base;
    free_factor(self);
    cholmod_sparse *matrix = stacked_matrix(self);
    self->place_count = (size_t)base->stacked_rows;
    int64_t *order = NULL;
    /* COLAMD is what the default does, but the default is allowed METIS, which is not reentrant. */
    const int64_t rank =
        matrix ? SuiteSparseQR_C(SPQR_ORDERING_COLAMD, tolerance, 0, 0, matrix, NULL, NULL, NULL,
                                 NULL, &self->triangle, &order, &self->reflectors, &self->places,
                                 &self->taus, &self->common)
               : -1;
    cholmod_l_free_sparse(&matrix, &self->common);
    if (rank < 0)
        return suitesparse_failure(services_of(base->owner), self->common.status, "SPQR", "factor");
    if (order)
        memcpy(base->order, order, (size_t)base->columns * sizeof *order);
    cholmod_l_free((size_t)base->columns, sizeof *order, order, &self->common);
    /* SPQR reports success even if it had no memory for these. */
    if (!self->reflectors)
        return suitesparse_failure(services_of(base->owner), CHOLMOD_OUT_OF_MEMORY, "SPQR",
                                   "factor");
    base->rank = rank;
    for (int64_t step = 0; step < rank; step++) {
        const column_entries column = column_of(self->triangle, step);
        base->pivots[step] = column.values[column.count - 1];
    }
    base->base.nonzeros = ((const int64_t *)self->triangle->p)[base->columns];
    base->base.flops = self->common.SPQR_flopcount;
    return VESTA_OK;
}

static void reflect(reference_qr *base, bool transposed)
{
    const sparse_qr *self = (sparse_qr *)base;
    const int64_t count = (int64_t)self->reflectors->ncol;
    for (int64_t row = 0; row < base->stacked_rows; row++)
        self->spare[transposed ? self->places[row] : row] = base->vector[row];
    for (int64_t done = 0; done < count; done++) {
        const int64_t k = transposed ? done : count - 1 - done;
        const column_entries v = column_of(self->reflectors, k);
        subtract(v, ((const double *)self->taus->x)[k] * dot(v, self->spare), self->spare);
    }
    for (int64_t row = 0; row < base->stacked_rows; row++)
        base->vector[row] = self->spare[transposed ? row : self->places[row]];
}

static void divide(reference_qr *base, bool transposed)
{
    double *x = base->vector;
    for (int64_t done = 0; done < base->rank; done++) {
        const int64_t step = transposed ? done : base->rank - 1 - done;
        column_entries above = column_of(((sparse_qr *)base)->triangle, step);
        above.count--;
        x[step] = (x[step] - (transposed ? dot(above, x) : 0)) / base->pivots[step];
        if (!transposed)
            subtract(above, x[step], x);
    }
}

vesta_status spqr_create(backend *owner, reference_qr **created)
{
    static const qr_library library = {release, reserve, factor, reflect, divide};
    sparse_qr *self = NULL;
    VESTA_TRY(services_of(owner)->object_allocate(sizeof *self, (void *)&self));
    self->base.library = &library;
    cholmod_l_start(&self->common);
    self->common.print = 0;
    self->common.useGPU = 0;
    *created = &self->base;
    return VESTA_OK;
}
