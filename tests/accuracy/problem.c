#include "problem.h"

#include "support/status.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#if LDBL_MANT_DIG >= 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

void dgesvd_(const char *left, const char *right, const int *rows, const int *columns, double *a,
             const int *leading, double *values, double *u, const int *u_leading, double *v,
             const int *v_leading, double *work, const int *work_count, int *info, size_t, size_t);

static const int64_t most_dense_entries = 4200000;
static const int64_t most_studied_entries = 400000; /* Quadruple precision is done in software. */
static const double singular_from = 4e15;           /* An SVD cannot tell more than this. */

void *allocate(int64_t count, size_t size)
{
    void *block = calloc((size_t)count + 1, size);
    require(block ? VESTA_OK : VESTA_FAIL(VESTA_OUT_OF_HOST_MEMORY, "not enough host memory"));
    return block;
}

void require(vesta_status status)
{
    if (status == VESTA_OK)
        return;
    (void)fprintf(stderr, "vesta_accuracy: %s\n", error_message());
    exit(2);
}

void problem_set_matrix(problem *self, int64_t rows, int64_t columns, bool symmetric,
                        const double *dense)
{
    market_matrix a = {.rows = rows,
                       .columns = columns,
                       .symmetric = symmetric,
                       .row_starts = allocate(rows + 1, sizeof(int64_t)),
                       .column_indices = allocate(rows * columns, sizeof(int32_t)),
                       .values = allocate(rows * columns, sizeof(double))};
    for (int64_t i = 0; i < rows; i++) {
        for (int32_t j = 0; j < (symmetric ? i + 1 : columns); j++)
            if (dense[j * rows + i] != 0) {
                a.column_indices[a.entries] = j;
                a.values[a.entries++] = dense[j * rows + i];
            }
        a.row_starts[i + 1] = a.entries;
    }
    self->a = a;
    self->given_rows = rows;
}

static double *dense_of(const market_matrix *a)
{
    double *dense = allocate(a->rows * a->columns, sizeof *dense);
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t k = a->row_starts[i]; k < a->row_starts[i + 1]; k++) {
            dense[a->column_indices[k] * a->rows + i] = a->values[k];
            if (a->symmetric)
                dense[i * a->rows + a->column_indices[k]] = a->values[k];
        }
    return dense;
}

static void decompose(problem *self)
{
    const int rows = (int)self->a.rows;
    const int columns = (int)self->a.columns;
    self->scales = allocate(columns, sizeof(double));
    double *scaled = allocate(self->a.rows * columns, sizeof *scaled);
    for (int64_t j = 0; j < columns; j++) {
        const double *column = self->dense + j * rows;
        double squares = 0;
        for (int i = 0; i < rows; i++)
            squares += column[i] * column[i];
        self->scales[j] = fmax(sqrt(self->a.symmetric ? column[j] : squares), DBL_MIN);
    }
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            scaled[j * rows + i] = self->dense[j * rows + i] / self->scales[j] /
                                   (self->a.symmetric ? self->scales[i] : 1);
    const int work_count = 64 * (rows + columns);
    double *work = allocate(work_count, sizeof *work);
    double *values = self->singular_values = allocate(columns, sizeof *values);
    self->right_vectors = allocate(self->a.columns * columns, sizeof(double));
    int info = 0;
    dgesvd_("N", self->a.symmetric ? "N" : "A", &rows, &columns, scaled, &rows, values, NULL, &rows,
            self->right_vectors, &columns, work, &work_count, &info, 1, 1);
    require(info == 0 ? VESTA_OK : VESTA_FAIL(VESTA_NOT_CONVERGED, "%s has no SVD", self->name));
    self->condition = values[0] / values[columns - 1];
    free(work);
    free(scaled);
}

static quad quad_dot(int64_t count, const quad *x, const quad *y)
{
    quad sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

/*
 * Takes multiples of column k from each later one, b being the last, and keeps them in row k of a
 * unit triangle: Gaussian elimination if symmetric, and else modified Gram-Schmidt. Returns the
 * pivot, or the squared length of what was left of column k.
 */
static double eliminate(const market_matrix *a, int64_t k, quad *work, quad *triangle)
{
    const int64_t rows = a->rows;
    const quad *pivot = work + k * rows;
    const quad divisor = a->symmetric ? pivot[k] : quad_dot(rows, pivot, pivot);
#pragma omp parallel for schedule(static, 1) if (rows > 200)
    for (int64_t j = k + 1; j <= a->columns; j++) {
        quad *column = work + j * rows;
        const bool mirrored = a->symmetric && j < a->columns;
        const quad product = mirrored       ? pivot[j]
                             : a->symmetric ? column[k]
                                            : quad_dot(rows, pivot, column);
        const quad multiple = triangle[j * a->columns + k] = product / divisor;
        for (int64_t i = mirrored ? j : 0; i < rows && multiple != 0; i++)
            column[i] -= multiple * pivot[i];
    }
    return (double)divisor;
}

/* Once scaled, the norm is at least 1, and the least singular value at most any pivot. */
static double least_condition(const problem *self, int64_t k, double divisor)
{
    const double scale = self->scales[k];
    return self->a.symmetric ? scale / divisor * scale : scale / sqrt(divisor);
}

static double scaled_length(const problem *self, const double *x, const double *minus)
{
    double length = 0;
    for (int64_t j = 0; j < self->a.columns; j++)
        length = hypot(length, self->scales[j] * (x[j] - (minus ? minus[j] : 0)));
    return length;
}

/* `left` is what elimination left of b. */
static void substitute_back(problem *self, quad *triangle, const quad *left)
{
    const int64_t columns = self->a.columns;
    quad *x = triangle + columns * columns;
    self->exact = allocate(columns, sizeof(double));
    for (int64_t j = columns - 1; j >= 0; j--) {
        self->exact[j] = (double)x[j];
        for (int64_t i = 0; i < j; i++)
            x[i] -= triangle[j * columns + i] * x[j];
    }
    const double misfit = self->a.symmetric ? 0 : sqrt((double)quad_dot(self->a.rows, left, left));
    self->misfit = misfit / self->singular_values[0] / scaled_length(self, self->exact, NULL);
}

/* An SVD may put a singular matrix's condition number below the limit, so the pivots count too. */
static void solve_exactly(problem *self)
{
    const int64_t rows = self->a.rows;
    const int64_t columns = self->a.columns;
    quad *work = allocate(rows * (columns + 1), sizeof *work);
    quad *triangle = allocate(columns * (columns + 1), sizeof *triangle);
    for (int64_t k = 0; k < rows * (columns + 1); k++)
        work[k] = k < rows * columns ? self->dense[k] : self->b.values[k - rows * columns];
    for (int64_t k = 0; k < columns && self->condition < singular_from; k++) {
        const double divisor = eliminate(&self->a, k, work, triangle);
        self->condition = fmax(self->condition, least_condition(self, k, divisor));
    }
    if (self->condition < singular_from)
        substitute_back(self, triangle, work + rows * columns);
    free(triangle);
    free(work);
}

void problem_study(problem *self)
{
    const int64_t entries = self->a.rows * self->a.columns;
    self->condition = self->misfit = NAN;
    if (entries <= most_dense_entries)
        self->dense = dense_of(&self->a);
    if (entries > most_studied_entries)
        return;
    decompose(self);
    solve_exactly(self);
}

void problem_release(problem *self)
{
    matrix_market_release(&self->a);
    matrix_market_release(&self->b);
    free(self->certified);
    free(self->dense);
    free(self->scales);
    free(self->singular_values);
    free(self->right_vectors);
    free(self->exact);
    *self = (problem){0};
}

double problem_forward_error(const problem *self, const double *x)
{
    return scaled_length(self, x, self->exact) / scaled_length(self, self->exact, NULL);
}

double problem_backward_error(const problem *self, const double *x)
{
    const market_matrix *a = &self->a;
    quad *gradient = allocate(a->columns, sizeof *gradient);
    double misfit = 0;
    for (int64_t i = 0; i < a->rows; i++) {
        quad residual = self->b.values[i];
        for (int64_t k = a->row_starts[i]; k < a->row_starts[i + 1]; k++)
            residual -= (quad)a->values[k] * x[a->column_indices[k]];
        for (int64_t k = a->row_starts[i]; k < a->row_starts[i + 1]; k++)
            gradient[a->column_indices[k]] += residual * a->values[k];
        misfit = hypot(misfit, (double)residual);
    }
    const double length = scaled_length(self, x, NULL);
    double error = 0;
    for (int64_t k = 0; k < a->columns && misfit != 0; k++) {
        double along = 0;
        for (int64_t j = 0; j < a->columns; j++)
            along +=
                self->right_vectors[j * a->columns + k] * (double)gradient[j] / self->scales[j];
        error = hypot(error, along / hypot(self->singular_values[k] * length, misfit));
    }
    free(gradient);
    return error / self->singular_values[0];
}

double correct_digits(int64_t count, const double *x, const double *certified)
{
    double digits = 15;
    for (int64_t j = 0; j < count; j++) {
        const double error = fabs((x[j] - certified[j]) / certified[j]);
        digits = error < 1 ? fmin(digits, -log10(error)) : 0;
    }
    return digits;
}
