/*
 * A supernodal L D L' factorization in double-double arithmetic, on the host, with its solves and
 * its selected inverse. Rows and columns are numbered by their steps in the elimination.
 */
#pragma once

#include "backend/front_plan.h"
#include "formulas/double_double.h"

typedef struct double_double_cholesky {
    front_plan plan;
    int threads;
    int32_t *steps;  /* [columns] the step of each of the input's columns */
    int32_t *owners; /* [columns] the front that eliminates each step */
    /* The plan's panels: first of the matrix, then of L with D on its diagonal, then of Z. */
    double_double *entries;
    int64_t largest_front;
    double_double *weights, *sums; /* [largest_front] */
} double_double_cholesky;

/* Starts with a matrix of zeros. The arena owns what it allocates, and the plan outlives it. */
VESTA_NODISCARD vesta_status double_double_cholesky_init(double_double_cholesky *self,
                                                         const front_plan *plan, int threads,
                                                         arena *host);

/* Entry (a, b) or its mirror image. NULL outside the pattern of L. */
double_double *double_double_cholesky_entry(const double_double_cholesky *self, int32_t a,
                                            int32_t b);

/* Adds weight * x to a column, in the `count` ascending `rows`, of which the first is its own. */
void double_double_cholesky_add(const double_double_cholesky *self, const int32_t *rows,
                                int32_t count, double_double weight, const double_double *x);

/* Returns the first step whose pivot is not positive, or -1. */
int32_t double_double_cholesky_factor(const double_double_cholesky *self);

void double_double_cholesky_solve(const double_double_cholesky *self, double_double *x);

/* Replaces the factor by the entries of the inverse Z that lie in its pattern. */
VESTA_NODISCARD vesta_status double_double_cholesky_invert(const double_double_cholesky *self,
                                                           arena *host);
