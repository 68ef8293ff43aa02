/* A sparse layout may store every entry just where a dense one would. */
#pragma once

#include "matrix/matrix.h"

/* Whether a matrix is sparse and general, and large enough to gain by the BLAS if it were full. */
bool may_pass_for_dense(const vesta_matrix *matrix);

/* Sets the `lies_dense` and `dense` of a new sparse matrix. */
void matrix_detect_full_layout(vesta_matrix *matrix);
