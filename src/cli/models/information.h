/* Square roots of information matrices of order n <= 6. Both are upper triangles, row by row. */
#pragma once

#include <stdbool.h>

#include "support/status.h"

/* Finds the U for which U'U is the matrix; false if that is not positive definite. */
bool information_root(int n, const double *information, double *root);

/* The same for any matrix, once its negative eigenvalues are made zero. Far slower. */
VESTA_NODISCARD vesta_status information_clamped_root(int n, const double *information,
                                                      double *root);
