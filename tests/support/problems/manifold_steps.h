/* The steps of each manifold as vesta/kind.h words them, sharing no code with the library. */
#pragma once

#include "model_input.h"

/* By the matrix of a unit quaternion. */
void rotate_point(const double *quaternion, const double *point, double *result);

void move_block(vesta_manifold manifold, int32_t size, const double *values, const double *step,
                double *result);

/* [count][size] Blocks that lie on their manifold, with entries near 1. */
double *random_blocks(vesta_manifold manifold, int32_t size, int64_t count);

/*
 * Compares the Jacobian of a model without weights and losses with central differences of its
 * residuals. Each column must agree to `tolerance` of its largest entry, or of 1 if that is more.
 */
void check_jacobian(const model_input *input, vesta_context *context, double tolerance);
