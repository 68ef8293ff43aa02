/* Host memory that lasts until the test ends, and seeded random numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof(__typeof__(*(array)))))

/* Zeroed. Never NULL, and never freed by the caller. */
void *scratch_bytes(int64_t bytes);
#define SCRATCH(type, count) ((type *)scratch_bytes((int64_t)sizeof(type) * (count)))

double *scratch_filled(int64_t count, double value);
double *scratch_copy(int64_t count, const double *from);

/* Each test is a process with one sequence, so a test sees the same numbers in every run. */
void random_restart(uint64_t seed);
int64_t random_integer(int64_t lowest, int64_t highest);
double random_real(double lowest, double highest);
double *random_vector(int64_t count);
int64_t *random_permutation(int64_t count);
