#include "pairs.h"

#include "harness.h"

#include <math.h>

pair_list marginals_and_others(const sample *matrix, matrix_form form, int64_t others)
{
    const int64_t blocks = form == FORM_BLOCKS ? matrix->column_blocks : matrix->columns;
    const pair_list pairs = {form == FORM_BLOCKS ? matrix->column_starts : NULL, blocks + others,
                             SCRATCH(int32_t, blocks + others), SCRATCH(int32_t, blocks + others)};
    for (int64_t k = 0; k < pairs.count; k++) {
        pairs.rows[k] = (int32_t)(k < blocks ? k : random_integer(0, blocks - 1));
        pairs.columns[k] = (int32_t)(k < blocks ? k : random_integer(0, blocks - 1));
    }
    return pairs;
}

vesta_covariance *covariance_for(const fixture *opened, const pair_list *pairs)
{
    DECLARE(vesta_covariance_options, options);
    options.pair_count = pairs->count;
    options.row_blocks = pairs->rows;
    options.column_blocks = pairs->columns;
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened->solver, &options, &covariance));
    return covariance;
}

vesta_covariance_report covariance_report(const vesta_covariance *covariance)
{
    DECLARE(vesta_covariance_report, report);
    CHECK_OK(vesta_covariance_get_report(covariance, &report));
    return report;
}

double *covariance_values(vesta_covariance *covariance, vesta_status expected)
{
    double *values = scratch_filled(covariance_report(covariance).value_count, INFINITY);
    check_status(__FILE__, __LINE__,
                 vesta_covariance_compute(covariance, values, VESTA_MEMORY_HOST), expected, NULL);
    return values;
}

double *oracle_inverse(const oracle *truth)
{
    const int64_t n = truth->matrix->columns;
    CHECK(truth->factor);
    double *inverse = SCRATCH(double, n *n);
    for (int64_t j = 0; j < n; j++) {
        inverse[j * n + j] = 1;
        const double *column = oracle_solve(truth, inverse + j * n, VESTA_RIGHT_SIDE_NORMAL);
        for (int64_t i = 0; i < n; i++)
            inverse[j * n + i] = column[i];
    }
    return inverse;
}

/* Folds a row into the triangle R, by Givens rotations. */
static void rotate_into(int64_t n, long double *r, long double *row)
{
    for (int64_t i = 0; i < n; i++) {
        if (row[i] == 0)
            continue;
        const long double length = hypotl(r[i * n + i], row[i]);
        const long double cosine = r[i * n + i] / length;
        const long double sine = row[i] / length;
        for (int64_t j = i; j < n; j++) {
            const long double upper = r[i * n + j];
            r[i * n + j] = cosine * upper + sine * row[j];
            row[j] = cosine * row[j] - sine * upper;
        }
    }
}

double *inverse_by_qr(const sample *jacobian, const double *damping, const bool *held)
{
    const int64_t n = jacobian->columns;
    long double *rows = SCRATCH(long double, jacobian->rows *n);
    long double *r = SCRATCH(long double, n *n);
    FOR_EACH_ENTRY (entry, jacobian)
        rows[entry.row * n + entry.column] = held && held[entry.column] ? 0 : *entry.value;
    for (int64_t j = 0; j < n; j++)
        r[j * n + j] = held && held[j] ? 1 : damping ? damping[j] : 0;
    for (int64_t i = 0; i < jacobian->rows; i++)
        rotate_into(n, r, rows + i * n);

    long double *root = SCRATCH(long double, n *n); /* inverse(R), by rows */
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n && !(held && held[i]); j++) {
            long double sum = i == j;
            for (int64_t k = i; k < j; k++)
                sum -= root[i * n + k] * r[k * n + j];
            root[i * n + j] = sum / r[j * n + j];
        }
    double *inverse = SCRATCH(double, n *n);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n; j++) {
            long double sum = 0;
            for (int64_t k = j; k < n; k++)
                sum += root[i * n + k] * root[j * n + k];
            inverse[i * n + j] = inverse[j * n + i] = (double)sum;
        }
    return inverse;
}

static int64_t start_of(const pair_list *pairs, int64_t block)
{
    return pairs->starts ? pairs->starts[block] : block;
}

void check_pairs(const pair_list *pairs, const double *values, int64_t order, const double *inverse,
                 const uint8_t *undetermined)
{
    check_pairs_within(1e-9, pairs, values, order, inverse, undetermined);
}

void check_pairs_within(double tolerance, const pair_list *pairs, const double *values,
                        int64_t order, const double *inverse, const uint8_t *undetermined)
{
    for (int64_t k = 0; k < pairs->count; k++) {
        const int32_t row = pairs->rows[k];
        const int32_t column = pairs->columns[k];
        const int64_t height = start_of(pairs, row + 1) - start_of(pairs, row);
        const int64_t width = start_of(pairs, column + 1) - start_of(pairs, column);
        const bool missing = undetermined && (undetermined[row] || undetermined[column]);
        for (int64_t entry = 0; entry < height * width; entry++) {
            const int64_t i = start_of(pairs, row) + entry / width;
            const int64_t j = start_of(pairs, column) + entry % width;
            const double expected = inverse[i * order + j];
            const double scale = sqrt(inverse[i * order + i] * inverse[j * order + j]);
            CHECK_THAT(missing && scale > 0 ? isnan(values[entry])
                                            : fabs(values[entry] - expected) <= tolerance * scale,
                       "entry %ld of pair (%d, %d) is %.17g, not %.17g", (long)entry, row, column,
                       values[entry], expected);
            CHECK(row != column || missing ||
                  values[entry] == values[entry % width * width + entry / width]);
        }
        values += height * width;
    }
}
