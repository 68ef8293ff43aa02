#include "deficient.h"

#include "qr_cases.h"
#include "scratch.h"

#include <float.h>
#include <math.h>

table table_zeros(const char *name, int64_t rows, int64_t columns)
{
    return (table){name, rows, columns, scratch_filled(rows * columns, 0)};
}

table table_transposed(table self)
{
    const table result = table_zeros(self.name, self.columns, self.rows);
    for (int64_t i = 0; i < self.rows; i++)
        for (int64_t j = 0; j < self.columns; j++)
            *table_at(result, j, i) = *table_at(self, i, j);
    return result;
}

sample *table_sample(table self)
{
    sample *matrix = sample_begin(self.name, self.rows + self.columns, self.rows * self.columns);
    for (int64_t j = 0; j < self.columns; j++)
        sample_add_column(matrix, 1);
    for (int64_t i = 0; i < self.rows; i++) {
        sample_add_row(matrix, 1);
        for (int64_t j = 0; j < self.columns; j++)
            if (*table_at(self, i, j) != 0)
                sample_add_cell(matrix, j);
    }
    sample_finish(matrix, false);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value = *table_at(self, entry.row, entry.column);
    return matrix;
}

/* The knots at both ends are fourfold. */
static double knot(int64_t index, int64_t pieces)
{
    return fmin(fmax((double)(index - 3) / (double)pieces, 0), 1);
}

/* By the recurrence of Cox and de Boor. */
table spline_table(int64_t count, const double *sites, int64_t pieces)
{
    const table result = table_zeros("spline", count, pieces + 3);
    for (int64_t i = 0; i < count; i++) {
        double *row = table_at(result, i, 0);
        const int64_t last = (int64_t)(sites[i] * (double)pieces) + 3;
        row[last] = 1;
        for (int64_t degree = 1; degree <= 3; degree++)
            for (int64_t j = last - degree + 1; j <= last; j++) {
                const double left = knot(j, pieces);
                const double share = (sites[i] - left) / (knot(j + degree, pieces) - left);
                row[j - 1] += (1 - share) * row[j];
                row[j] *= share;
            }
    }
    return result;
}

table queue_table(int64_t queues, int64_t states, double arrive, double leave)
{
    const table result = table_zeros("queues", queues * states, queues * states);
    for (int64_t j = 1; j < result.columns; j++)
        if (j % states != 0) {
            *table_at(result, j, j - 1) = arrive;
            *table_at(result, j - 1, j - 1) -= arrive;
            *table_at(result, j - 1, j) = leave;
            *table_at(result, j, j) -= leave;
        }
    return result;
}

table incidence_table(int64_t edges, int64_t vertices)
{
    const table result = table_zeros("incidence", edges, vertices);
    for (int64_t i = 0; i < edges; i++) {
        const double weight = random_real(0.1, 10);
        *table_at(result, i, random_integer(0, vertices - 1)) += weight;
        *table_at(result, i, random_integer(0, vertices - 1)) -= weight;
    }
    return result;
}

table one_hot_table(int64_t rows, int64_t factors, int64_t levels)
{
    const table result = table_zeros("one-hot", rows, 1 + factors * levels);
    for (int64_t i = 0; i < rows; i++) {
        *table_at(result, i, 0) = 1;
        for (int64_t factor = 0; factor < factors; factor++)
            *table_at(result, i, factor * levels + random_integer(1, levels)) = 1;
    }
    return result;
}

static double sparse_integer(double density)
{
    return random_real(0, 1) < density ? (double)random_integer(-9, 9) : 0;
}

table product_table(int64_t rows, int64_t inner, int64_t columns, double density)
{
    const table result = table_zeros("product", rows, columns);
    double *right = SCRATCH(double, columns);
    for (int64_t k = 0; k < inner; k++) {
        for (int64_t j = 0; j < columns; j++)
            right[j] = sparse_integer(density);
        for (int64_t i = 0; i < rows; i++) {
            const double left = sparse_integer(density);
            for (int64_t j = 0; j < columns; j++)
                *table_at(result, i, j) += left * right[j];
        }
    }
    return result;
}

/* Each column is a little shorter than the one before, so that rounding breaks no tie. */
table kahan_table(int64_t size, double cosine)
{
    const table result = table_zeros("Kahan", size, size);
    const double sine = sqrt(1 - cosine * cosine);
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = i; j < size; j++)
            *table_at(result, i, j) =
                pow(sine, (double)i) * (i == j ? 1 : -cosine) * (0.99 - 1e-6 * (double)j);
    return result;
}

/* Makes the first `rows` entries of two columns orthogonal. Returns false if they were. */
static bool rotate(int64_t rows, int64_t length, long double *p, long double *q)
{
    const long double negligible = 1e-60L; /* The squares of what rounding leaves of a column. */
    const long double pp = long_dot(rows, p, p);
    const long double qq = long_dot(rows, q, q);
    const long double pq = long_dot(rows, p, q);
    if (fabsl(pq) <= 16 * LDBL_EPSILON * sqrtl(pp * qq) || fminl(pp, qq) < negligible)
        return false;
    const long double zeta = (qq - pp) / (2 * pq);
    const long double tangent = copysignl(1, zeta) / (fabsl(zeta) + sqrtl(1 + zeta * zeta));
    const long double cosine = 1 / sqrtl(1 + tangent * tangent);
    for (int64_t i = 0; i < length; i++) {
        const long double before = p[i];
        p[i] = cosine * (before - tangent * q[i]);
        q[i] = cosine * (tangent * before + q[i]);
    }
    return true;
}

static void orthogonalize(int64_t count, int64_t rows, int64_t length, long double *columns)
{
    for (bool rotated = true; rotated;) {
        rotated = false;
        for (int64_t p = 0; p < count; p++)
            for (int64_t q = 0; q < p; q++)
                rotated |= rotate(rows, length, columns + p * length, columns + q * length);
    }
}

/* Each column of the result is one of U S on top of one of V, with V in the table's own units. */
static long double *decompose(table self)
{
    const int64_t length = self.rows + self.columns;
    long double *columns = SCRATCH(long double, length *self.columns);
    for (int64_t j = 0; j < self.columns; j++) {
        long double *column = columns + j * length;
        for (int64_t i = 0; i < self.rows; i++)
            column[i] = *table_at(self, i, j);
        const long double norm = sqrtl(long_dot(self.rows, column, column));
        column[self.rows + j] = 1;
        for (int64_t i = 0; norm > 0 && i < length; i++)
            column[i] /= norm;
    }
    orthogonalize(self.columns, self.rows, length, columns);
    return columns;
}

/* Takes the span of `count` vectors out of x, which follows them, by Gram-Schmidt twice. */
static void project_out(int64_t count, int64_t length, long double *vectors)
{
    for (int64_t k = 0; k <= count; k++)
        for (int64_t done = 0; done < 2 * k; done++) {
            const long double *earlier = vectors + done % k * length;
            const long double share = long_dot(length, earlier, vectors + k * length) /
                                      long_dot(length, earlier, earlier);
            for (int64_t i = 0; i < length; i++)
                vectors[k * length + i] -= share * earlier[i];
        }
}

static svd_answer solve_above(table self, const double *b, long double least_singular_value)
{
    const int64_t n = self.columns;
    const long double *columns = decompose(self);
    long double *null = SCRATCH(long double, (n + 1) * n);
    long double *x = SCRATCH(long double, n);
    long double *misfit = SCRATCH(long double, self.rows);
    for (int64_t i = 0; i < self.rows; i++)
        misfit[i] = b[i];
    svd_answer answer = {.has_gap = true, .x = SCRATCH(double, n)};
    for (int64_t k = 0; k < n; k++) {
        const long double *u = columns + k * (self.rows + n);
        const long double squares = long_dot(self.rows, u, u);
        const bool counts = sqrtl(squares) > least_singular_value;
        const long double share = counts ? long_dot(self.rows, u, misfit) / squares : 0;
        answer.has_gap &= counts || sqrtl(squares) < 1e-15L;
        for (int64_t i = 0; i < self.rows; i++)
            misfit[i] -= share * u[i];
        for (int64_t j = 0; j < n; j++) {
            x[j] += share * u[self.rows + j];
            null[(k - answer.rank) * n + j] = u[self.rows + j];
        }
        answer.rank += counts;
    }
    long double *shortest = null + (n - answer.rank) * n;
    for (int64_t j = 0; j < n; j++)
        shortest[j] = x[j];
    project_out(n - answer.rank, n, null);
    for (int64_t j = 0; j < n; j++)
        answer.x[j] = (double)shortest[j];
    answer.residual = (double)sqrtl(long_dot(self.rows, misfit, misfit));
    return answer;
}

svd_answer svd_solve(table self, const double *b)
{
    return solve_above(self, b, 1e-7L);
}

svd_answer svd_solve_at_full_rank(table self, const double *b)
{
    return solve_above(self, b, 0);
}

double table_residual(table self, const double *x, const double *b)
{
    long double squares = 0;
    for (int64_t i = 0; i < self.rows; i++) {
        long double misfit = b[i];
        for (int64_t j = 0; j < self.columns; j++)
            misfit -= (long double)*table_at(self, i, j) * x[j];
        squares += misfit * misfit;
    }
    return (double)sqrtl(squares);
}
