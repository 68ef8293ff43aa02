/* Jacobians as they reach a solver through CSR: each column is a block, and zeros may be gone. */
#pragma once

#include "sample.h"

typedef struct scalar_recipe {
    const char *name;
    bool interleaved; /* The first column of every block, then the second, and so on. */
    bool lacks_zeros; /* Each row lacks one entry of its camera, and one of its point. */
    bool unsorted;
} scalar_recipe;

/*
 * A bundle of cameras of 9 and points of 3, with rows of 2, in blocks of 1 x 1. Its `groups` have
 * the points' columns first. It needs a damping.
 */
sample *scalar_bundle(const scalar_recipe *recipe, int32_t points, int32_t cameras);

/* A lower triangle, whose row i has the columns from i - width up to i. */
sample *band_sample(int32_t order, int32_t width);
