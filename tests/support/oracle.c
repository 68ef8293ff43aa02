#include "oracle.h"

#include "harness.h"

#include <math.h>

/* Dense algebra in long double takes about a tenth of a second at this order. */
enum {
    LARGEST_DENSE_ORDER = 700
};

static bool is_general(const oracle *self)
{
    return self->matrix->symmetry == VESTA_GENERAL;
}

/* The lower triangle of J'J or of A, by rows. */
static long double *undamped_matrix(const oracle *self)
{
    const int64_t n = self->matrix->columns;
    long double *lower = SCRATCH(long double, n *n);
    if (!is_general(self)) {
        FOR_EACH_ENTRY (entry, self->matrix)
            if (entry.used)
                lower[entry.row > entry.column ? entry.row * n + entry.column
                                               : entry.column * n + entry.row] = *entry.value;
        return lower;
    }
    double *jacobian = SCRATCH(double, self->matrix->rows *n);
    FOR_EACH_ENTRY (entry, self->matrix)
        jacobian[entry.row * n + entry.column] = *entry.value;
    FOR_EACH_ENTRY (entry, self->matrix)
        for (int64_t j = 0; j <= entry.column; j++)
            lower[entry.column * n + j] += (long double)*entry.value * jacobian[entry.row * n + j];
    return lower;
}

static void factor_densely(oracle *self)
{
    const int64_t n = self->matrix->columns;
    long double *lower = undamped_matrix(self);
    long double log_determinant = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++) {
            long double sum = lower[i * n + j] + (i == j ? self->damping[i] : 0);
            if (self->constant[i] || self->constant[j])
                sum = i == j;
            for (int64_t k = 0; k < j; k++)
                sum -= lower[i * n + k] * lower[j * n + k];
            CHECK_THAT(i != j || sum > 0, "the test's own matrix is not positive definite");
            lower[i * n + j] = i == j ? sqrtl(sum) : sum / lower[j * n + j];
            log_determinant += i == j ? logl(sum) : 0;
        }
    self->factor = lower;
    self->log_determinant = (double)log_determinant;
}

static void square_damping(oracle *self, const vesta_damping *damping)
{
    FOR_EACH_ENTRY (entry, self->matrix) {
        const long double value = *entry.value;
        if (is_general(self))
            self->damping[entry.column] += value * value;
        else if (entry.row == entry.column)
            self->damping[entry.column] = value;
    }
    for (int64_t i = 0; i < self->matrix->columns; i++) {
        const long double given = damping->vector ? damping->vector[i] : 0;
        self->damping[i] = given * given + damping->alpha * self->damping[i] + damping->beta;
    }
}

oracle oracle_make(const sample *matrix, const vesta_damping *damping,
                   const uint8_t *constant_blocks)
{
    oracle self = {.matrix = matrix,
                   .constant = SCRATCH(bool, matrix->columns),
                   .damping = SCRATCH(long double, matrix->columns)};
    for (int64_t block = 0; constant_blocks && block < matrix->column_blocks; block++)
        for (int64_t i = matrix->column_starts[block]; i < matrix->column_starts[block + 1]; i++)
            self.constant[i] = constant_blocks[block] != 0;
    if (damping)
        square_damping(&self, damping);
    if (matrix->columns <= LARGEST_DENSE_ORDER)
        factor_densely(&self);
    return self;
}

/* g, or if `absolute` the sizes of its terms. */
static long double *normal_side(const oracle *self, const double *b, vesta_right_side side,
                                bool absolute)
{
    long double *g = SCRATCH(long double, self->matrix->columns);
    const bool ready = !is_general(self) || side == VESTA_RIGHT_SIDE_NORMAL;
    if (!ready)
        FOR_EACH_ENTRY (entry, self->matrix)
            if (!self->constant[entry.column]) {
                const long double term = (long double)*entry.value * b[entry.row];
                g[entry.column] += absolute ? fabsl(term) : term;
            }
    for (int64_t i = 0; ready && i < self->matrix->columns; i++)
        g[i] = self->constant[i] ? 0 : b[i];
    return g;
}

/* M x, or |M| x. */
static long double *multiply(const oracle *self, const double *x, bool absolute)
{
    long double *y = SCRATCH(long double, self->matrix->columns);
    long double *rows = is_general(self) ? SCRATCH(long double, self->matrix->rows) : y;
    FOR_EACH_ENTRY (entry, self->matrix)
        if (entry.used && !self->constant[entry.column])
            rows[entry.row] +=
                (long double)(absolute ? fabs(*entry.value) : *entry.value) * x[entry.column];
    FOR_EACH_ENTRY (entry, self->matrix) {
        const long double value = absolute ? fabs(*entry.value) : *entry.value;
        if (is_general(self))
            y[entry.column] += value * rows[entry.row];
        else if (entry.used && entry.row != entry.column && !self->constant[entry.row])
            y[entry.column] += value * x[entry.row];
    }
    for (int64_t i = 0; i < self->matrix->columns; i++)
        y[i] = self->constant[i] ? x[i] : y[i] + self->damping[i] * x[i];
    return y;
}

/* Unlike fmaxl(), keeps a NaN. */
static long double larger_magnitude(long double largest, long double value)
{
    return isnan(value) || fabsl(value) > largest ? fabsl(value) : largest;
}

double oracle_backward_error(const oracle *self, const double *b, vesta_right_side side,
                             const double *x)
{
    const int64_t n = self->matrix->columns;
    const long double *g = normal_side(self, b, side, false);
    const long double *g_terms = normal_side(self, b, side, true);
    const long double *product = multiply(self, x, false);
    const long double *row_sums = multiply(self, scratch_filled(n, 1), true);
    long double residual = 0;
    long double matrix_norm = 0;
    long double x_norm = 0;
    long double g_norm = 0;
    for (int64_t i = 0; i < n; i++) {
        residual = larger_magnitude(residual, product[i] - g[i]);
        matrix_norm = larger_magnitude(matrix_norm, row_sums[i]);
        x_norm = larger_magnitude(x_norm, x[i]);
        g_norm = larger_magnitude(g_norm, g_terms[i]);
    }
    return residual == 0 ? 0 : (double)(residual / (matrix_norm * x_norm + g_norm));
}

double *oracle_solve(const oracle *self, const double *b, vesta_right_side side)
{
    const int64_t n = self->matrix->columns;
    long double *y = normal_side(self, b, side, false);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++)
            y[i] -= self->factor[i * n + j] * y[j];
        y[i] /= self->factor[i * n + i];
    }
    double *x = SCRATCH(double, n);
    for (int64_t i = n - 1; i >= 0; i--) {
        y[i] /= self->factor[i * n + i];
        for (int64_t j = 0; j < i; j++)
            y[j] -= self->factor[i * n + j] * y[i];
        x[i] = (double)y[i];
    }
    return x;
}

double relative_difference(int64_t count, const double *x, const double *expected)
{
    long double difference = 0;
    long double size = 0;
    for (int64_t i = 0; i < count; i++) {
        difference = larger_magnitude(difference, (long double)x[i] - expected[i]);
        size = larger_magnitude(size, expected[i]);
    }
    return difference == 0 ? 0 : (double)(difference / size);
}
