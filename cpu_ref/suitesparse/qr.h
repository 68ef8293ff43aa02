/* The reference's QR: what is the same whether LAPACK or SPQR factors. */
#pragma once

#include "backend/qr.h"
#include "formulas/qr_weight.h"
#include "reference.h"

/* A library's own state is a struct that starts with this one. */
typedef struct reference_qr {
    qr_factor base;
    const struct qr_library *library;
    backend *owner;
    const dense_matrix *dense; /* NULL for `blocks` */
    const block_matrix *blocks;
    int64_t rows, columns;
    int64_t stacked_rows; /* With one for each column that has damping. */
    qr_weight *weights;   /* [columns] */
    double *vector;       /* [rows + columns] */

    /* What a library's factor() sets. */
    int64_t rank;
    int64_t *order; /* [columns] the column at each step, independent ones first */
    double *pivots; /* [rank] by step */
} reference_qr;

/* These run with the BLAS's threads already set. */
typedef struct qr_library {
    void (*release)(reference_qr *self); /* May be NULL. */
    vesta_status (*reserve)(reference_qr *self, arena *memory);
    vesta_status (*factor)(reference_qr *self, double tolerance);

    /* Multiplies the vector by Q, or by Q'. */
    void (*reflect)(reference_qr *self, bool transposed);

    /* Multiplies the vector's first `rank` entries, at least one, by the inverse of R or of R'. */
    void (*divide)(reference_qr *self, bool transposed);
} qr_library;

/* Each allocates its own struct, and sets `library`. */
vesta_status lapack_qr_create(backend *owner, int64_t rows, int64_t columns,
                              reference_qr **created);
vesta_status spqr_create(backend *owner, reference_qr **created);

/* Visits the entries of the scaled matrix stacked on its damping, but those of constant columns. */
typedef void entry_visitor(void *user, int64_t row, int64_t column, double value);
void reference_qr_visit(const reference_qr *self, entry_visitor *visit, void *user);
