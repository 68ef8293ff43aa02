/* A linear problem, and what is known about it without the library. */
#pragma once

#include "formats/matrix_market.h"

#include <stddef.h>

typedef struct problem {
    char name[64];
    const char *kind;
    /* In CSR. The rows from `given_rows` on are sqrt(beta) I, which the library gets as damping. */
    market_matrix a;
    market_matrix b;
    int64_t given_rows;
    double beta;
    double *certified; /* NULL unless NIST gives the solution. */

    /* From problem_study(). Each is NULL or NaN if the problem is too large. */
    double *dense;                           /* Column by column, with both triangles. */
    double *scales;                          /* These give `a` a unit diagonal, or unit columns. */
    double condition;                        /* Of `a`, so scaled. */
    double *singular_values, *right_vectors; /* Likewise. The vectors are rows. */
    double *exact; /* The stored problem's solution, rounded. NULL if it has no single one. */
    double misfit; /* |b - A x| / (|A| |x|), so scaled. */
} problem;

/* These end the program on failure. The memory is zeroed. */
void *allocate(int64_t count, size_t size);
void require(vesta_status status);

/* Sets `a` from a column-major array, without its zeros. */
void problem_set_matrix(problem *self, int64_t rows, int64_t columns, bool symmetric,
                        const double *dense);
void problem_study(problem *self);
void problem_release(problem *self);

/* |x - exact| / |exact| in the scaled Euclidean norm. */
double problem_forward_error(const problem *self, const double *x);

/* For least squares with an SVD: Karlson and Walden's estimate, which is good to a factor 1.5. */
double problem_backward_error(const problem *self, const double *x);

/* The digits that the worst entry shares with the certified one, up to 15. */
double correct_digits(int64_t count, const double *x, const double *certified);

/* Each returns false past the last problem. `folder` is the public data's. */
bool problem_generate(int index, bool quick, problem *self);
bool problem_read(int index, bool quick, const char *folder, problem *self);
