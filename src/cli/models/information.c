#include "models/information.h"

#include <math.h>

enum {
    MOST = 6,
    WORK = 64 /* More than either routine needs at that order. */
};

/* LAPACK. Fortran passes the lengths of strings last. */
void dsyev_(const char *job, const char *triangle, const int *n, double *a, const int *leading,
            double *eigenvalues, double *work, const int *work_length, int *info, size_t job_length,
            size_t triangle_length);
void dgeqrf_(const int *m, const int *n, double *a, const int *leading, double *tau, double *work,
             const int *work_length, int *info);

bool information_root(int n, const double *information, double *root)
{
    double u[MOST][MOST];
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++) {
            double rest = *information++;
            for (int k = 0; k < i; k++)
                rest -= u[k][i] * u[k][j];
            if (j == i && !(rest > 0))
                return false;
            *root++ = u[i][j] = j == i ? sqrt(rest) : rest / u[i][i];
        }
    }
    return true;
}

/* With eigenvalues L and eigenvectors V, sqrt(L) V' is a root, and so is the R of its QR. */
vesta_status information_clamped_root(int n, const double *information, double *root)
{
    const int leading = MOST;
    const int work_length = WORK;
    double vectors[MOST][MOST] = {{0}}; /* By columns, as is `factor`. */
    double factor[MOST][MOST] = {{0}};
    double values[MOST];
    double work[WORK];
    int info = 0;
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++)
            vectors[j][i] = *information++;
    }
    dsyev_("V", "U", &n, &vectors[0][0], &leading, values, work, &work_length, &info, 1, 1);
    if (info != 0)
        return VESTA_FAIL(VESTA_NOT_CONVERGED, "found no eigenvalues for an information matrix");
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            factor[j][i] = sqrt(fmax(values[i], 0)) * vectors[i][j];
    }
    dgeqrf_(&n, &n, &factor[0][0], &leading, values, work, &work_length, &info);
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++)
            *root++ = factor[j][i];
    }
    return VESTA_OK;
}
