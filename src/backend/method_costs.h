/* A back end's speed and appetite, to choose a method by. Sparse factors have `front_costs`. */
#ifndef VESTA_BACKEND_METHOD_COSTS_H
#define VESTA_BACKEND_METHOD_COSTS_H

/* None depends on the threads: the method, and so every rounding, follows from them. */
typedef struct method_costs {
    double term_seconds;         /* listing the terms of S, once: each term */
    double value_seconds;        /* a step's passes over the matrix: each value */
    double term_flop_seconds;    /* summing S: each operation */
    double dense_column_seconds; /* a dense factorization and solve: each column */
    double dense_flop_seconds;   /* and each operation */
    double cell_bytes;           /* the peak of indexing the matrix by columns: each cell */
} method_costs;

#endif
