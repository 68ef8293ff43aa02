/* Matrices of deficient rank as users meet them, and what an SVD says of them. */
#pragma once

#include "sample.h"

/* A row-major matrix in scratch memory. */
typedef struct table {
    const char *name;
    int64_t rows, columns;
    double *values;
} table;

static inline double *table_at(table self, int64_t row, int64_t column)
{
    return self.values + row * self.columns + column;
}

table table_zeros(const char *name, int64_t rows, int64_t columns);
table table_transposed(table self);

/* Stores the entries that are not zero, in blocks of 1 x 1. */
sample *table_sample(table self);

/* Cubic B-splines on equal pieces of [0, 1], at these sites. */
table spline_table(int64_t count, const double *sites, int64_t pieces);

/* The transposed generators of separate birth-death chains. Their null vectors are geometric. */
table queue_table(int64_t queues, int64_t states, double arrive, double leave);

/* The weighted incidence matrix of a random graph, which need not be connected. */
table incidence_table(int64_t edges, int64_t vertices);

/* An intercept, and an indicator for every level of each factor. */
table one_hot_table(int64_t rows, int64_t factors, int64_t levels);

/* The product of two factors of small integers, of which this share is not zero. */
table product_table(int64_t rows, int64_t inner, int64_t columns, double density);

/* Kahan's triangle, which column pivoting leaves as it is, though it is nearly singular. */
table kahan_table(int64_t size, double cosine);

typedef struct svd_answer {
    int64_t rank;
    bool has_gap;    /* No singular value lies between 1e-15 and 1e-7. */
    double *x;       /* The least-squares solution of minimum norm. */
    double residual; /* Its norm. */
} svd_answer;

/* By one-sided Jacobi rotations in long double, with unit columns for the rank. */
svd_answer svd_solve(table self, const double *b);
svd_answer svd_solve_at_full_rank(table self, const double *b);

/* |A x - b|, summed in long double. */
double table_residual(table self, const double *x, const double *b);
