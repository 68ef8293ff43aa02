/*
 * Matrix-vector products in double-double, for the residuals of iterative refinement. They use the
 * error-free transformations of Ogita, Rump and Oishi, "Accurate sum and dot product", SIAM J. Sci.
 * Comput. 26, 2005. One thread sums each entry of a result.
 */
#include "formulas/double_double.h"
#include "base/fma.h"
#include "host/matrix/block_matrix.h"

enum {
    LANES = 8, /* Independent sums along a line, to fill the vector unit. */
    TILE = 256 /* Sums across lines, which stay in the first-level cache. */
};

struct double_double_plan {
    const dense_matrix *dense;
    const block_matrix *blocks;
    const host_column_index *index;
};

static vesta_status plan_products(backend *self, const dense_matrix *dense,
                                  const block_matrix *blocks, arena *host, arena *device,
                                  double_double_plan **plan)
{
    VESTA_TRY(ARENA_ARRAY(host, *plan, 1));
    block_matrix indexed = blocks ? *blocks : (block_matrix){0};
    if (blocks && !indexed.index)
        VESTA_TRY(host_index_columns(self, &indexed, host, device));
    **plan = (double_double_plan){dense, blocks, host_index_of(&indexed)};
    return VESTA_OK;
}

WITH_FMA_IF_PRESENT
static void sum_row_blocks(const double_double_plan *plan, const double_double_update *update,
                           index_range blocks)
{
    const block_pattern *pattern = &plan->blocks->pattern;
    for (int32_t block = blocks.first; block < blocks.end; block++)
        for (int32_t i = pattern->row_starts[block]; i < pattern->row_starts[block + 1]; i++) {
            double_double sum = {0, 0};
            for (int32_t k = pattern->row_cells[block]; k < pattern->row_cells[block + 1]; k++)
                sum = double_double_add_cell(plan->blocks, block, k, update, i, sum);
            double_double_update_entry(update, i, sum);
        }
}

WITH_FMA_IF_PRESENT
static void sum_column_blocks(const double_double_plan *plan, const double_double_update *update,
                              index_range blocks)
{
    const int32_t *starts = plan->blocks->pattern.column_starts;
    const host_column_cell *cells = plan->index->cells;
    for (int32_t block = blocks.first; block < blocks.end; block++)
        for (int32_t j = starts[block]; j < starts[block + 1]; j++) {
            double_double sum = {0, 0};
            for (int32_t k = plan->index->starts[block]; k < plan->index->starts[block + 1]; k++)
                sum = double_double_add_cell(plan->blocks, cells[k].row_block, cells[k].cell,
                                             update, j, sum);
            double_double_update_entry(update, j, sum);
        }
}

static void multiply_blocks(backend *self, const double_double_plan *plan,
                            double_double_update update)
{
    const block_pattern *pattern = &plan->blocks->pattern;
    const int threads = host_threads(self, pattern->value_count);
    const int shares = host_shares(threads);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int share = 0; share < shares; share++) {
        if (update.transposed)
            sum_column_blocks(
                plan, &update,
                host_share(plan->index->starts, pattern->column_blocks, share, shares));
        else
            sum_row_blocks(plan, &update,
                           host_share(pattern->row_cells, pattern->row_blocks, share, shares));
    }
}

/* Entry i of the result, whose terms lie along line i. */
WITH_FMA_IF_PRESENT
static void sum_along_line(const dense_matrix *matrix, const double_double_update *update,
                           int64_t i, int64_t length)
{
    const double *line = matrix->values + i * matrix->leading;
    term_range terms =
        double_double_terms(matrix->symmetry, update->transposed, i, (term_range){0, length});
    double_double lanes[LANES] = {{0, 0}};
    for (; terms.first + LANES <= terms.end; terms.first += LANES)
        for (int64_t lane = 0, k = terms.first; lane < LANES; lane++, k++)
            lanes[lane] = double_double_fma(line[k], update->x[k], lanes[lane]);
    double_double sum = {0, 0};
    for (int64_t k = terms.first; k < terms.end; k++)
        sum = double_double_fma(line[k], update->x[k], sum);
    for (int lane = 0; lane < LANES; lane++)
        sum = double_double_sum(sum, lanes[lane]);
    double_double_update_entry(update, i, sum);
}

/* The converse of double_double_terms(): which of these entries of y take a term from entry k of x.
 */
static inline term_range entries_reached(vesta_symmetry symmetry, bool transposed, int64_t k,
                                         term_range entries)
{
    if (symmetry == VESTA_GENERAL)
        return entries;
    if ((symmetry == VESTA_SYMMETRIC_LOWER) == transposed)
        return (term_range){entries.first, smaller(entries.end, k + !transposed)};
    return (term_range){larger(entries.first, k + transposed), entries.end};
}

/* At most TILE entries of the result, which take one term from each line. */
WITH_FMA_IF_PRESENT
static void sum_across_lines(const dense_matrix *matrix, const double_double_update *update,
                             term_range entries, int64_t lines)
{
    double_double sums[TILE] = {{0, 0}};
    for (int64_t k = 0; k < lines; k++) {
        const double *line = matrix->values + k * matrix->leading;
        const double_double factor = update->x[k];
        const term_range used = entries_reached(matrix->symmetry, update->transposed, k, entries);
        for (int64_t i = used.first; i < used.end; i++)
            sums[i - entries.first] = double_double_fma(line[i], factor, sums[i - entries.first]);
    }
    for (int64_t i = entries.first; i < entries.end; i++)
        double_double_update_entry(update, i, sums[i - entries.first]);
}

static void multiply_dense(backend *self, const double_double_plan *plan,
                           double_double_update update)
{
    const dense_matrix *matrix = plan->dense;
    const int64_t count = update.transposed ? matrix->columns : matrix->rows;
    const int64_t length = update.transposed ? matrix->rows : matrix->columns;
    if (length == 0)
        return;
    const bool along = update.transposed == (matrix->order == VESTA_COLUMN_MAJOR);
    const int64_t width = along ? 1 : TILE;
#pragma omp parallel for schedule(static, 1) num_threads(host_threads(self, count *length))
    for (int64_t first = 0; first < count; first += width) {
        if (along)
            sum_along_line(matrix, &update, first, length);
        else
            sum_across_lines(matrix, &update, (term_range){first, smaller(first + width, count)},
                             length);
    }
}

static vesta_status multiply(backend *self, const double_double_plan *plan,
                             double_double_update update)
{
    const vesta_symmetry symmetry =
        plan->dense ? plan->dense->symmetry : plan->blocks->pattern.symmetry;
    for (int pass = 0; pass < (symmetry == VESTA_GENERAL ? 1 : 2); pass++) {
        (plan->dense ? multiply_dense : multiply_blocks)(self, plan, update);
        update.transposed = !update.transposed;
    }
    return VESTA_OK;
}

static vesta_status add(backend *self, int64_t count, const double_double *x, double a,
                        const double *step, double_double *y)
{
#pragma omp parallel for num_threads(host_threads(self, count))
    for (int64_t i = 0; i < count; i++)
        y[i] = double_double_step(x, a, step, i);
    return VESTA_OK;
}

static vesta_status round_all(backend *self, int64_t count, const double_double *x, double *y)
{
#pragma omp parallel for num_threads(host_threads(self, count))
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i].high;
    return VESTA_OK;
}

static vesta_status finish_residual(backend *self, int64_t count, residual_terms terms,
                                    double *largest)
{
    double found[MEASURES] = {0};
#pragma omp parallel for reduction(max : found) num_threads(host_threads(self, count))
    for (int64_t i = 0; i < count; i++)
        residual_finish(&terms, i, found);
    return backend_copy(self, largest, found, sizeof found);
}

const double_double_operations host_double_double_operations = {.plan = plan_products,
                                                                .multiply = multiply,
                                                                .add = add,
                                                                .round = round_all,
                                                                .finish_residual = finish_residual};
