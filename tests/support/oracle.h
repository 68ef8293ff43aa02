/*
 * The answers, by plain algebra in long double. M is J'J + D^2 or A + D^2, with the rows and
 * columns of constant blocks replaced by those of the identity.
 */
#pragma once

#include "sample.h"
#include "vesta/solver.h"

typedef struct oracle {
    const sample *matrix;
    bool *constant;         /* [columns] */
    long double *damping;   /* [columns] D^2 */
    long double *factor;    /* Of M, dense; NULL if the matrix is too large for that. */
    double log_determinant; /* Only with a factor. */
} oracle;

/* Either pointer may be NULL. The damping's vector is in host memory. */
oracle oracle_make(const sample *matrix, const vesta_damping *damping,
                   const uint8_t *constant_blocks);

/*
 * |M x - g| / (|M| |x| + |g|) in the maximum norm. The data are J and b, so |J'J| is taken as that
 * of |J|'|J|, and |J'b| as that of |J|'|b|.
 */
double oracle_backward_error(const oracle *self, const double *b, vesta_right_side side,
                             const double *x);

/* Needs the factor. */
double *oracle_solve(const oracle *self, const double *b, vesta_right_side side);

/* |x - expected| / |expected| in the maximum norm. NaN if any entry is. */
double relative_difference(int64_t count, const double *x, const double *expected);
