/* The parts of dense algebra that cuBLAS leaves to us. Targets are column-major. */
#pragma once

#include "backend/matrices.h"

BEGIN_C_LINKAGE

vesta_status dense_diagonal(backend *self, const dense_matrix *matrix, double *diagonal);
vesta_status dense_scale(backend *self, const dense_matrix *matrix, const double *scales);

/* Copies a symmetric matrix's triangle to the target's lower one. */
vesta_status dense_copy_triangle(backend *self, const dense_matrix *matrix, double *target,
                                 int64_t leading);

/* Adds the shift and clears constant columns, as dense_form describes. */
vesta_status dense_damp(backend *self, int64_t order, const double *shift, const int32_t *sources,
                        double *target, int64_t leading);

END_C_LINKAGE
