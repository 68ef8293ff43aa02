#include "qr_cases.h"

#include "harness.h"

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

bool select_qr(int index, vesta_solver_options *options)
{
    FOR_EACH_QR (method) {
        *options = method_options(method);
        if (index-- == 0)
            return true;
    }
#ifdef VESTA_HAVE_REFERENCE
    *options = solver_options(VESTA_METHOD_DENSE_QR + index % 2, VESTA_PRECISION_DOUBLE);
    options->reference = vesta_reference_suitesparse();
#endif
    return options->reference && current_target() == TARGET_CPU && index < 2;
}

double *sample_times(const sample *matrix, bool transposed, const double *x)
{
    const int64_t length = transposed ? matrix->columns : matrix->rows;
    long double *sums = SCRATCH(long double, length);
    FOR_EACH_ENTRY (entry, matrix)
        sums[transposed ? entry.column : entry.row] +=
            (long double)*entry.value * x[transposed ? entry.row : entry.column];
    double *y = SCRATCH(double, length);
    for (int64_t i = 0; i < length; i++)
        y[i] = (double)sums[i];
    return y;
}

long double long_dot(int64_t length, const long double *x, const long double *y)
{
    long double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

/* The modified process on [J b] is as stable as Householder's. R has a unit diagonal. */
double *double_double_solutions(const sample *matrix, int64_t count, const double *b)
{
    const int64_t m = matrix->rows;
    const int64_t n = matrix->columns;
    long double *q = SCRATCH(long double, (n + count) * m);
    long double *r = SCRATCH(long double, (n + count) * n);
    FOR_EACH_ENTRY (entry, matrix)
        q[entry.column * m + entry.row] = *entry.value;
    for (int64_t i = 0; i < count * m; i++)
        q[n * m + i] = b[i];
    for (int64_t k = 0; k < n; k++) {
        const long double squares = long_dot(m, q + k * m, q + k * m);
        for (int64_t j = k + 1; j < n + count; j++) {
            r[j * n + k] = long_dot(m, q + k * m, q + j * m) / squares;
            for (int64_t i = 0; i < m; i++)
                q[j * m + i] -= r[j * n + k] * q[k * m + i];
        }
    }
    double *x = SCRATCH(double, count *n);
    for (int64_t side = 0; side < count; side++) {
        long double *y = r + (n + side) * n;
        for (int64_t k = n - 1; k >= 0; k--) {
            x[side * n + k] = (double)y[k];
            for (int64_t i = 0; i < k; i++)
                y[i] -= r[k * n + i] * y[k];
        }
    }
    return x;
}
