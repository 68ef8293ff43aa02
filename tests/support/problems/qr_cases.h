/* For tests of QR: every implementation in turn, and answers that do not square the condition. */
#pragma once

#include "methods.h"

/*
 * Stores the `index`-th of Vesta's QR methods and then, on the CPU, of the reference's. Returns
 * false past the last.
 */
bool select_qr(int index, vesta_solver_options *options);

long double long_dot(int64_t length, const long double *x, const long double *y);

/* J x, or J' x, summed in long double. */
double *sample_times(const sample *matrix, bool transposed, const double *x);

/* For full column rank, by Gram-Schmidt in long double. b and x have `count` packed columns. */
double *double_double_solutions(const sample *matrix, int64_t count, const double *b);
