/* An orthonormal basis of the null space, made once for a factor, to project many solutions by. */
#pragma once

#include "solve/qr/null_vectors.h"

/*
 * Writes a vector [columns] for each of the `count` dependent columns to `basis`, which is in host
 * memory and has `entries`. It is not `built` if that would be inaccurate or too dear. Waits.
 */
VESTA_NODISCARD vesta_status null_basis_build(const null_search *search, int64_t count,
                                              int64_t entries, double *basis, bool *built);
