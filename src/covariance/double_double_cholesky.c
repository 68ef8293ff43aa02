/*
 * A supernodal L D L' factorization and its selected inverse. Each front factors its own panel from
 * the left, and then subtracts its update straight from the panels of its ancestors. The inverse
 * follows the recurrence of Takahashi, Fagan and Chin (1973) from the root down, a column at a
 * time. Nearly all the work of both is in add_columns(), where one thread owns each sum.
 */
#include "covariance/double_double_cholesky.h"

#include "base/threads.h"
#include "formulas/fronts.h"

#include <string.h>

enum {
    ROWS_AT_ONCE = 64, /* One thread's share of a product, which stays in its first-level cache. */
    PRODUCT_COST = 8   /* Of a double-double product, in the array entries of threads_for(). */
};

/* Part of a column-major array. */
typedef struct double_double_panel {
    const double_double *values;
    int64_t rows, columns, leading;
} double_double_panel;

/* y += a x */
WITH_FMA_IF_PRESENT
static void add_multiple(int64_t count, double_double a, const double_double *restrict x,
                         double_double *restrict y)
{
    for (int64_t i = 0; i < count; i++)
        y[i] = double_double_add_product(y[i], a, x[i]);
}

static void add_to_rows(double_double_panel a, int64_t first, const double_double *weights,
                        double_double *y)
{
    for (int64_t j = 0; j < a.columns; j++)
        if (weights[j].high != 0)
            add_multiple(smaller(ROWS_AT_ONCE, a.rows - first), weights[j],
                         a.values + first + j * a.leading, y + first);
}

/* y += A weights. Most fronts are so small that even a team of one thread would show. */
static void add_columns(const double_double_cholesky *self, double_double_panel a, double_double *y)
{
    if (threads_for(PRODUCT_COST * a.rows * a.columns, self->threads) == 1) {
        for (int64_t first = 0; first < a.rows; first += ROWS_AT_ONCE)
            add_to_rows(a, first, self->weights, y);
        return;
    }
#pragma omp parallel for num_threads(self->threads)
    for (int64_t first = 0; first < a.rows; first += ROWS_AT_ONCE)
        add_to_rows(a, first, self->weights, y);
}

vesta_status double_double_cholesky_init(double_double_cholesky *self, const front_plan *plan,
                                         int threads, arena *host)
{
    *self = (double_double_cholesky){.plan = *plan, .threads = threads};
    VESTA_TRY(ARENA_ARRAY(host, self->steps, plan->columns));
    VESTA_TRY(ARENA_ARRAY(host, self->owners, plan->columns));
    for (int32_t index = 0, step = 0; index < plan->front_count; index++) {
        self->largest_front = larger(self->largest_front, plan->fronts[index].rows);
        for (int32_t j = 0; j < plan->fronts[index].pivots; j++, step++) {
            self->steps[plan->order ? plan->order[step] : step] = step;
            self->owners[step] = index;
        }
    }
    VESTA_TRY(ARENA_ARRAY(host, self->weights, self->largest_front));
    VESTA_TRY(ARENA_ARRAY(host, self->sums, self->largest_front));
    VESTA_TRY(ARENA_ARRAY(host, self->entries, plan->factor_entries));
    memset(self->entries, 0, (size_t)plan->factor_entries * sizeof *self->entries);
    return VESTA_OK;
}

static double_double *panel_column(const double_double_cholesky *self, const front *owner,
                                   int64_t j)
{
    return self->entries + owner->panel + j * owner->leading;
}

double_double *double_double_cholesky_entry(const double_double_cholesky *self, int32_t a,
                                            int32_t b)
{
    const int64_t column = smaller(a, b);
    const front *owner = &self->plan.fronts[self->owners[column]];
    const int32_t row = row_of_step(owner, self->plan.boundary_rows, (int32_t)larger(a, b));
    return row < 0 ? NULL : panel_column(self, owner, column - owner->first_pivot) + row;
}

/* How many of these ascending steps are consecutive. So are their rows, in any front. */
static int32_t run_length(const int32_t *steps, int32_t count)
{
    int32_t length = steps[count - 1] - steps[0] == count - 1 ? count : 1;
    while (length < count && steps[length] == steps[0] + length)
        length++;
    return length;
}

void double_double_cholesky_add(const double_double_cholesky *self, const int32_t *rows,
                                int32_t count, double_double weight, const double_double *x)
{
    for (int32_t i = 0, run = 0; i < count; i += run) {
        run = run_length(rows + i, count - i);
        add_multiple(run, weight, x + i, double_double_cholesky_entry(self, rows[0], rows[i]));
    }
}

/* Adds to y what the first `pivots` of a front take from its column j, from the diagonal down. */
WITH_FMA_IF_PRESENT
static void add_update(const double_double_cholesky *self, const front *current, int32_t pivots,
                       int32_t j, double_double *y)
{
    for (int32_t k = 0; k < pivots; k++) {
        const double_double *column = panel_column(self, current, k);
        self->weights[k] = double_double_negative(double_double_product(column[k], column[j]));
    }
    const double_double_panel left = {panel_column(self, current, 0) + j, current->rows - j, pivots,
                                      current->leading};
    add_columns(self, left, y);
}

WITH_FMA_IF_PRESENT
static int32_t factor_front(const double_double_cholesky *self, const front *current)
{
    for (int32_t j = 0; j < current->pivots; j++) {
        double_double *column = panel_column(self, current, j);
        add_update(self, current, j, j, column + j);
        if (!(column[j].high > 0))
            return current->first_pivot + j;
        const double_double reciprocal = double_double_reciprocal(column[j]);
        for (int32_t i = j + 1; i < current->rows; i++)
            column[i] = double_double_product(column[i], reciprocal);
    }
    for (int32_t j = current->pivots; current->pivots > 0 && j < current->rows; j++) {
        const int32_t count = current->rows - j;
        memset(self->sums, 0, (size_t)count * sizeof *self->sums);
        add_update(self, current, current->pivots, j, self->sums);
        double_double_cholesky_add(
            self, self->plan.boundary_rows + current->boundary + (j - current->pivots), count,
            double_double_of(1), self->sums);
    }
    return -1;
}

int32_t double_double_cholesky_factor(const double_double_cholesky *self)
{
    int32_t failed = -1;
    for (int32_t index = 0; failed < 0 && index < self->plan.front_count; index++)
        failed = factor_front(self, &self->plan.fronts[index]);
    return failed;
}

static int32_t step_of_row(const front_plan *plan, const front *owner, int32_t row)
{
    return row < owner->pivots ? owner->first_pivot + row
                               : plan->boundary_rows[owner->boundary + row - owner->pivots];
}

WITH_FMA_IF_PRESENT
static void substitute(const double_double_cholesky *self, double_double *x)
{
    const front_plan *plan = &self->plan;
    for (int32_t step = 0; step < plan->columns; step++) {
        const front *owner = &plan->fronts[self->owners[step]];
        const int32_t j = step - owner->first_pivot;
        const double_double *column = panel_column(self, owner, j);
        const double_double weight = double_double_negative(x[step]);
        for (int32_t i = j + 1; weight.high != 0 && i < owner->rows; i++) {
            double_double *later = &x[step_of_row(plan, owner, i)];
            *later = double_double_add_product(*later, weight, column[i]);
        }
        x[step] = double_double_product(x[step], double_double_reciprocal(column[j]));
    }
    for (int32_t step = plan->columns - 1; step >= 0; step--) {
        const front *owner = &plan->fronts[self->owners[step]];
        const int32_t j = step - owner->first_pivot;
        const double_double *column = panel_column(self, owner, j);
        double_double sum = double_double_negative(x[step]);
        for (int32_t i = j + 1; i < owner->rows; i++)
            sum = double_double_add_product(sum, column[i], x[step_of_row(plan, owner, i)]);
        x[step] = double_double_negative(sum);
    }
}

void double_double_cholesky_solve(const double_double_cholesky *self, double_double *x)
{
    substitute(self, x);
}

/* Copies Z over a front's boundary from its ancestors to both triangles of the front's square. */
static void gather_boundary(const double_double_cholesky *self, const front *current,
                            double_double *square)
{
    const int64_t size = current->rows;
    for (int32_t j = current->pivots; j < size; j++) {
        const int32_t *steps = self->plan.boundary_rows + current->boundary + (j - current->pivots);
        for (int32_t i = j, run = 0; i < size; i += run) {
            run = run_length(steps + (i - j), current->rows - i);
            const double_double *from = double_double_cholesky_entry(self, steps[0], steps[i - j]);
            for (int32_t k = 0; k < run; k++)
                square[i + k + j * size] = square[j + (i + k) * size] = from[k];
        }
    }
}

/* With l a column of L under the pivot d, that of Z is  z = -Z l  under  1 / d - l'z. */
WITH_FMA_IF_PRESENT
static void invert_front(const double_double_cholesky *self, const front *current,
                         double_double *square)
{
    const int64_t size = current->rows;
    gather_boundary(self, current, square);
    for (int64_t j = current->pivots - 1; j >= 0; j--) {
        const int64_t below = size - j - 1;
        double_double *column = panel_column(self, current, j) + j;
        double_double *z = square + j * (size + 1);
        for (int64_t i = 0; i < below; i++) {
            self->weights[i] = double_double_negative(column[i + 1]);
            z[i + 1] = double_double_of(0);
        }
        if (below > 0)
            add_columns(self, (double_double_panel){z + size + 1, below, below, size}, z + 1);
        z[0] = double_double_reciprocal(column[0]);
        for (int64_t i = 1; i <= below; i++) {
            z[0] = double_double_add_product(z[0], self->weights[i - 1], z[i]);
            column[i] = z[i * size] = z[i];
        }
        column[0] = z[0];
    }
}

vesta_status double_double_cholesky_invert(const double_double_cholesky *self, arena *host)
{
    double_double *square = NULL;
    VESTA_TRY(ARENA_ARRAY(host, square, self->largest_front * self->largest_front));
    for (int32_t index = self->plan.front_count - 1; index >= 0; index--)
        if (self->plan.fronts[index].pivots > 0)
            invert_front(self, &self->plan.fronts[index], square);
    return VESTA_OK;
}
