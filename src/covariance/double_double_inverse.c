/*
 * The normal equations in twice the precision. Their rounding costs 1e-32 times the square of J's
 * condition, which is less than the 1e-16 times that condition that QR in FP64 loses. Unlike QR,
 * this also serves a symmetric matrix.
 */
#include "covariance/double_double_inverse.h"

#include "base/scramble.h"
#include "base/sizes.h"
#include "base/sort.h"
#include "covariance/double_double_cholesky.h"
#include "formulas/block_rank.h"
#include "symbolic/graph/normal_pattern.h"
#include "symbolic/plans/plan.h"

#include <string.h>

/* Of one core. The fronts follow one another, so their chain costs nothing more. */
static const front_costs double_double_costs = {
    .front_seconds = 1e-7, .entry_seconds = 5e-9, .flop_seconds = 5e-10};

enum {
    /* Each step of inverse iteration multiplies a free gauge's lead by many powers of ten. */
    INVERSE_STEPS = 3
};

typedef struct double_double_covariance {
    const linear_method *method;
    block_ranks *ranks;
    arena host;
    scaled_rows rows;
    uint8_t *dependent; /* [columns] */
    double_double_cholesky factor;
    double_double *vector; /* [columns] by step */
    double condition;
} double_double_covariance;

static bool is_constant(const double_double_covariance *self, int32_t block)
{
    return self->rows.scales[matrix_block_start(self->method->matrix, block)] == 0;
}

/* What the solver eliminates goes first here too. */
static vesta_status plan_sparse_fronts(double_double_covariance *self, front_plan *plan)
{
    const vesta_matrix *matrix = self->method->matrix;
    const block_partition *partition = &self->method->partition;
    block_pattern pattern = matrix->pattern;
    uint8_t *constant = NULL;
    int32_t *groups = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->host, constant, pattern.column_blocks));
    VESTA_TRY(ARENA_ARRAY(&self->host, groups, pattern.column_blocks));
    for (int32_t block = 0; block < pattern.column_blocks; block++) {
        constant[block] = is_constant(self, block);
        groups[block] = constant[block] || method_place_of(self->method, block).position >=
                                               partition->eliminated_blocks;
    }
    if (matrix->symmetry == VESTA_GENERAL)
        VESTA_TRY(normal_pattern_create(&matrix->pattern, constant, &self->host, &pattern));
    const plan_options options = {VESTA_ORDERING_AUTO,
                                  partition->eliminated_blocks > 0 ? groups : NULL,
                                  double_double_costs, context_threads(matrix->context)};
    return front_plan_create(&pattern, &options, &self->host, plan);
}

static vesta_status create_factor(double_double_covariance *self)
{
    const vesta_matrix *matrix = self->method->matrix;
    const int32_t order = (int32_t)matrix->columns;
    front_plan plan;
    VESTA_TRY(matrix->is_dense ? front_plan_dense(order, order, &self->host, &plan)
                               : plan_sparse_fronts(self, &plan));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->vector, order));
    return double_double_cholesky_init(&self->factor, &plan, context_threads(matrix->context),
                                       &self->host);
}

/* One row's entries in the order of their steps. */
typedef struct sorted_row {
    int32_t count;
    int64_t *keys;
    int32_t *steps;
    double_double *values;
} sorted_row;

static void sort_row(const double_double_covariance *self, int64_t row, sorted_row *sorted)
{
    const scaled_rows *rows = &self->rows;
    const int64_t first = rows->starts[row];
    sorted->count = (int32_t)(rows->starts[row + 1] - first);
    for (int32_t k = 0; k < sorted->count; k++)
        sorted->keys[k] = key_of(self->factor.steps[rows->columns[first + k]], k);
    sort_keys(sorted->keys, sorted->count);
    for (int32_t k = 0; k < sorted->count; k++) {
        sorted->steps[k] = key_rank(sorted->keys[k]);
        sorted->values[k] = double_double_of(rows->values[first + key_index(sorted->keys[k])]);
    }
}

/* A row of J adds its outer product, and one of A itself. */
static vesta_status add_rows(double_double_covariance *self)
{
    const vesta_matrix *matrix = self->method->matrix;
    sorted_row sorted = {.values = self->vector};
    VESTA_TRY(ARENA_ARRAY(&self->host, sorted.keys, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(&self->host, sorted.steps, matrix->columns));
    for (int64_t row = 0; row < matrix->rows; row++) {
        sort_row(self, row, &sorted);
        for (int32_t k = 0; k < sorted.count; k++) {
            const bool general = matrix->symmetry == VESTA_GENERAL;
            if (general || sorted.steps[k] == self->factor.steps[row])
                double_double_cholesky_add(&self->factor, sorted.steps + k, sorted.count - k,
                                           general ? sorted.values[k]
                                                   : double_double_of(self->rows.scales[row]),
                                           sorted.values + k);
        }
    }
    return VESTA_OK;
}

/* Adds the damping, and ties down the columns that are constant or dependent. */
static void add_diagonal(const double_double_covariance *self)
{
    const scaled_rows *rows = &self->rows;
    for (int64_t j = 0; j < rows->matrix->columns; j++) {
        const bool tied = self->dependent[j] || rows->scales[j] == 0;
        const double_double added =
            double_double_of(rows->shift[j] + (tied ? tie_for(rows->diagonal[j]) : 0));
        double_double_cholesky_add(&self->factor, &self->factor.steps[j], 1, double_double_of(1),
                                   &added);
    }
}

/*
 * Sets the condition to the largest eigenvalue of the inverse at a unit diagonal, and returns the
 * column that has most of its eigenvector.
 */
static int64_t estimate_condition(double_double_covariance *self)
{
    const int64_t columns = self->method->matrix->columns;
    const int32_t *steps = self->factor.steps;
    const double *diagonal = self->rows.diagonal;
    double_double *x = self->vector;
    int64_t weakest = 0;
    for (int64_t j = 0; j < columns; j++)
        x[steps[j]] = double_double_of(scramble_signed(j) * sqrt(diagonal[j]));
    for (int step = 0; step < INVERSE_STEPS; step++) {
        double_double_cholesky_solve(&self->factor, x);
        double squares = 0;
        double largest = 0;
        for (int64_t j = 0; j < columns; j++) {
            const double square = diagonal[j] * x[steps[j]].high * x[steps[j]].high;
            squares += square;
            weakest = square > largest ? j : weakest;
            largest = fmax(largest, square);
        }
        self->condition = sqrt(squares);
        for (int64_t j = 0; squares > 0 && j < columns; j++)
            x[steps[j]] = double_double_of(diagonal[j] * x[steps[j]].high / self->condition);
    }
    return weakest;
}

/* Equal terms all round the same way, so the error of a sum can grow with their count. */
static double largest_condition(const double_double_covariance *self)
{
    const double rounding = DOUBLE_DOUBLE_ROUNDING * (double)(self->ranks->tallest_block + 1);
    return fmin(singular_condition(self->method->matrix), COVARIANCE_TOLERANCE / rounding);
}

static vesta_status factor(double_double_covariance *self)
{
    const vesta_matrix *matrix = self->method->matrix;
    VESTA_TRY(scaled_rows_read(&self->rows, self->method, NULL, &self->host));
    VESTA_TRY(block_ranks_overrule(self->ranks, &self->rows, &self->host, &self->dependent));
    VESTA_TRY(create_factor(self));
    VESTA_TRY(add_rows(self));
    add_diagonal(self);
    const int32_t failed = double_double_cholesky_factor(&self->factor);
    const int32_t *order = self->factor.plan.order;
    const int64_t column = failed < 0 ? estimate_condition(self) : order ? order[failed] : failed;
    if (self->condition <= largest_condition(self))
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_POSITIVE_DEFINITE,
                      "%s to working precision, at column %" PRId64 " in block %" PRId64
                      ": do constant blocks fix the gauge?",
                      matrix->symmetry == VESTA_GENERAL ? "the Jacobian's columns are dependent"
                                                        : "the matrix is not positive definite",
                      column, matrix_block_of(matrix, column));
}

/* p' inverse(H) p */
static double inverse_form(const double_double_covariance *self, const double *p)
{
    const int64_t columns = self->method->matrix->columns;
    const double *scales = self->rows.scales;
    for (int64_t j = 0; j < columns; j++)
        self->vector[self->factor.steps[j]] =
            double_double_of(scales[j] > 0 ? scales[j] * p[j] : 0);
    double_double_cholesky_solve(&self->factor, self->vector);
    double form = 0;
    for (int64_t j = 0; j < columns; j++)
        form += scales[j] > 0 ? scales[j] * p[j] * self->vector[self->factor.steps[j]].high : 0;
    return form;
}

static const double_double *entry_of(const double_double_covariance *self, int64_t row,
                                     int64_t column)
{
    return double_double_cholesky_entry(&self->factor, self->factor.steps[row],
                                        self->factor.steps[column]);
}

static double unscaled(const double_double_covariance *self, int64_t row, int64_t column,
                       double_double entry)
{
    return entry.high * self->rows.scales[row] * self->rows.scales[column];
}

/* Whether a pair lies in the factor's pattern. Then all its entries do. */
static bool is_in_pattern(const double_double_covariance *self, block_pair pair)
{
    const vesta_matrix *matrix = self->method->matrix;
    return entry_of(self, matrix_block_start(matrix, pair.row_block),
                    matrix_block_start(matrix, pair.column_block)) != NULL;
}

static void copy_from_inverse(const double_double_covariance *self, block_pair pair, double *values)
{
    const vesta_matrix *matrix = self->method->matrix;
    double *to = values + pair.offset;
    for (int64_t i = matrix_block_start(matrix, pair.row_block);
         i < matrix_block_start(matrix, pair.row_block + 1); i++)
        for (int64_t j = matrix_block_start(matrix, pair.column_block);
             j < matrix_block_start(matrix, pair.column_block + 1); j++)
            *to++ = unscaled(self, i, j, *entry_of(self, i, j));
}

/* Writes the row or column of a pair that the solution for the `k`th column of `block` gives. */
static void copy_from_solution(const double_double_covariance *self, block_pair pair, int32_t block,
                               int64_t k, double *values)
{
    const vesta_matrix *matrix = self->method->matrix;
    const bool by_column = block == pair.column_block;
    const int32_t other = by_column ? pair.row_block : pair.column_block;
    const int64_t width = matrix_block_size(matrix, pair.column_block);
    for (int64_t i = 0; i < matrix_block_size(matrix, other); i++) {
        const int64_t row = matrix_block_start(matrix, other) + i;
        values[pair.offset + (by_column ? i * width + k : k * width + i)] =
            unscaled(self, row, matrix_block_start(matrix, block) + k,
                     self->vector[self->factor.steps[row]]);
    }
}

static vesta_status solve_for_pairs(double_double_covariance *self, const covariance_plan *plan,
                                    double *values)
{
    const vesta_matrix *matrix = self->method->matrix;
    solved_pair *solved = NULL;
    int64_t count = 0;
    VESTA_TRY(ARENA_ARRAY(&self->host, solved, plan->pair_count));
    for (int32_t k = 0; k < plan->pair_count; k++) {
        const block_pair pair = plan->pairs[k];
        if (!is_in_pattern(self, pair) && !is_constant(self, pair.row_block) &&
            !is_constant(self, pair.column_block))
            solved[count++].pair = k;
    }
    VESTA_TRY(choose_solved_blocks(matrix, plan->pairs, count, &self->host, solved));
    for (int64_t first = 0, end = 0; first < count; first = end) {
        const int32_t block = solved[first].block;
        for (int64_t k = 0; k < matrix_block_size(matrix, block); k++) {
            memset(self->vector, 0, (size_t)matrix->columns * sizeof *self->vector);
            self->vector[self->factor.steps[matrix_block_start(matrix, block) + k]].high = 1;
            double_double_cholesky_solve(&self->factor, self->vector);
            for (end = first; end < count && solved[end].block == block; end++)
                copy_from_solution(self, plan->pairs[solved[end].pair], block, k, values);
        }
    }
    return VESTA_OK;
}

static vesta_status compute(double_double_covariance *self, const covariance_plan *plan,
                            double *values)
{
    vesta_context *context = self->method->matrix->context;
    const double *probe = self->ranks->blocks.probe;
    VESTA_TRY(CONTEXT_MIRROR(context, &self->host, probe, self->method->matrix->columns));
    self->condition = inverse_form(self, probe);
    double *on_host = values;
    if (!context_shares_host_memory(context))
        VESTA_TRY(ARENA_ARRAY(&self->host, on_host, plan->value_count));
    VESTA_TRY(solve_for_pairs(self, plan, on_host));
    VESTA_TRY(double_double_cholesky_invert(&self->factor, &self->host));
    for (int64_t k = 0; k < plan->pair_count; k++)
        if (is_in_pattern(self, plan->pairs[k]))
            copy_from_inverse(self, plan->pairs[k], on_host);
    return context_write(context, values, on_host, VESTA_MEMORY_HOST,
                         bytes_of_doubles(plan->value_count));
}

vesta_status covariance_compute_in_double_double(const linear_method *method, block_ranks *ranks,
                                                 const covariance_plan *plan, double *values,
                                                 double *condition)
{
    double_double_covariance self = {method, ranks, .condition = HUGE_VAL};
    vesta_status status = factor(&self);
    if (status == VESTA_OK && values)
        status = compute(&self, plan, values);
    *condition = self.condition;
    arena_release(&self.host);
    return status;
}
