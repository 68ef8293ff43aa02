/*
 * A Jacobian whose F alone has more than 2^31 values, on a card with room for it; elsewhere a few
 * rows of the same. All numbers are small integers, so every sum is exact.
 */
#include "harness.h"
#include "parts.h"

enum {
    HEIGHT = 64,
    E_WIDTH = 8,
    F_WIDTH = 64,
    F_BLOCKS = 4,
    COLUMNS = E_WIDTH + F_BLOCKS * F_WIDTH,
    ROW_CELLS = 3, /* E's only block, and two neighbours in F. */
    ROW_VALUES = E_WIDTH + 2 * F_WIDTH
};

static const int64_t NEEDED_BYTES = (int64_t)45 << 30;

typedef struct jacobian {
    int64_t row_blocks, rows;
    double *values;
    double *x, *ax; /* [COLUMNS], [rows] */
    double *u, *atu;
} jacobian;

static int32_t cell_block(int64_t row_block, int cell)
{
    return cell == 0 ? 0 : (int32_t)(row_block % (F_BLOCKS - 1)) + cell;
}

/* Writes the values of a row block, and adds them to both products. */
static void fill_row_block(const jacobian *self, int64_t row_block, double *atu)
{
    int64_t k = row_block * HEIGHT * ROW_VALUES;
    for (int cell = 0; cell < ROW_CELLS; cell++) {
        const int first = cell == 0 ? 0 : E_WIDTH + (cell_block(row_block, cell) - 1) * F_WIDTH;
        for (int64_t row = row_block * HEIGHT; row < (row_block + 1) * HEIGHT; row++) {
            self->u[row] = (double)(row % 5 - 2);
            double sum = 0;
            for (int j = first; j < first + (cell == 0 ? E_WIDTH : F_WIDTH); j++, k++) {
                const double value = self->values[k] = (double)(k % 1021 - 500);
                sum += value * self->x[j];
                atu[j] += value * self->u[row];
            }
            self->ax[row] += sum;
        }
    }
}

static jacobian make_jacobian(int64_t row_blocks)
{
    const int64_t rows = row_blocks * HEIGHT;
    const jacobian self = {row_blocks,
                           rows,
                           .values = SCRATCH(double, rows *ROW_VALUES),
                           .x = SCRATCH(double, COLUMNS),
                           .ax = SCRATCH(double, rows),
                           .u = SCRATCH(double, rows),
                           .atu = SCRATCH(double, COLUMNS)};
    for (int j = 0; j < COLUMNS; j++)
        self.x[j] = (double)random_integer(1, 9);
    double *atu = self.atu;
#pragma omp parallel for reduction(+ : atu[:COLUMNS])
    for (int64_t row_block = 0; row_block < row_blocks; row_block++)
        fill_row_block(&self, row_block, atu);
    return self;
}

static vesta_matrix *create_matrix(vesta_context *context, int64_t row_blocks)
{
    int32_t *heights = SCRATCH(int32_t, row_blocks);
    int64_t *row_cells = SCRATCH(int64_t, row_blocks + 1);
    int32_t *cell_columns = SCRATCH(int32_t, ROW_CELLS * row_blocks);
    for (int64_t row = 0; row < row_blocks; row++) {
        heights[row] = HEIGHT;
        row_cells[row + 1] = ROW_CELLS * (row + 1);
        for (int cell = 0; cell < ROW_CELLS; cell++)
            cell_columns[ROW_CELLS * row + cell] = cell_block(row, cell);
    }
    DECLARE(vesta_block_sparse_layout, layout);
    layout.row_blocks = row_blocks;
    layout.column_blocks = 1 + F_BLOCKS;
    layout.row_block_sizes = heights;
    layout.column_block_sizes = (const int32_t[]){E_WIDTH, F_WIDTH, F_WIDTH, F_WIDTH, F_WIDTH};
    layout.row_cells = row_cells;
    layout.cell_columns = cell_columns;
    vesta_matrix *matrix = NULL;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &matrix));
    return matrix;
}

/* The operators lie side by side and make up the Jacobian. Destroys them. */
static void check_products(vesta_context *context, const jacobian *truth, int count,
                           vesta_operator **parts)
{
    const double *x = device_copy(context, COLUMNS, truth->x);
    const double *u = device_copy(context, truth->rows, truth->u);
    double *ax = device_copy(context, truth->rows, truth->ax);
    double *atu = device_copy(context, COLUMNS, truth->atu);
    for (int64_t i = 0, first = 0; i < count; i++) {
        CHECK_OK(vesta_operator_multiply(parts[i], -1, x + first, 1, ax));
        CHECK_OK(vesta_operator_multiply_transposed(parts[i], -1, u, 1, atu + first));
        first += vesta_operator_columns(parts[i]);
        vesta_operator_destroy(parts[i]);
    }
    double misfits[2];
    CHECK_OK(vesta_vector_norm(context, truth->rows, VESTA_NORM_MAX, ax, &misfits[0]));
    CHECK_OK(vesta_vector_norm(context, COLUMNS, VESTA_NORM_MAX, atu, &misfits[1]));
    CHECK_THAT(misfits[0] == 0 && misfits[1] == 0, "A x is off by %g, and A' u by %g", misfits[0],
               misfits[1]);
}

static void check_end_of_f(vesta_context *context, const jacobian *truth, vesta_crs_arrays f)
{
    CHECK(f.index_bits == 64 && f.entries == truth->rows * 2 * F_WIDTH);
    int64_t end = 0;
    int64_t column = 0;
    read_device(context, sizeof end, (const int64_t *)f.row_starts + f.rows, &end);
    read_device(context, sizeof column, (const int64_t *)f.column_indices + f.entries - 1, &column);
    CHECK(end == f.entries);
    CHECK(column == (int64_t)cell_block(truth->row_blocks - 1, ROW_CELLS - 1) * F_WIDTH - 1);
    CHECK(*host_copy(context, 1, f.values + f.entries - 1) ==
          truth->values[truth->rows * ROW_VALUES - 1]);
}

static void check_view(vesta_context *context, const jacobian *truth, bool huge)
{
    vesta_matrix *matrix = create_matrix(context, truth->row_blocks);
    DECLARE(vesta_crs_view_options, options);
    options.split_block = 1;
    options.index_bits = 32;
    vesta_crs_view *view = NULL;
    if (huge)
        CHECK_FAILS(vesta_crs_view_create(matrix, &options, &view), VESTA_TOO_LARGE, "32");
    options.index_bits = huge ? 0 : 64;
    CHECK_OK(vesta_crs_view_create(matrix, &options, &view));
    CHECK_OK(vesta_crs_view_set_values(view, truth->values, VESTA_MEMORY_HOST));
    CHECK(memory_usage(context).pinned_bytes <= 64 << 20);
    CHECK(part_arrays(view, VESTA_PART_E).index_bits == (huge ? 32 : 64));
    check_end_of_f(context, truth, part_arrays(view, VESTA_PART_F));
    vesta_operator *parts[2];
    CHECK_OK(vesta_operator_create_crs(view, VESTA_PART_E, &parts[0]));
    CHECK_OK(vesta_operator_create_crs(view, VESTA_PART_F, &parts[1]));
    check_products(context, truth, 2, parts);
    vesta_crs_view_destroy(view);
    vesta_matrix_destroy(matrix);
}

Test(large, a_jacobian_of_more_than_2_to_the_31_values)
{
    vesta_context *context = test_context();
    DECLARE(vesta_device_properties, properties);
    CHECK_OK(vesta_context_get_properties(context, &properties));
    const bool huge = current_target() == TARGET_CARD && properties.memory_bytes > NEEDED_BYTES;
    const jacobian truth = make_jacobian(huge ? INT32_MAX / (HEIGHT * 2 * F_WIDTH) + 100 : 5);
    take_turn_with_huge_tests();

    vesta_matrix *matrix = create_matrix(context, truth.row_blocks);
    vesta_operator *whole = NULL;
    CHECK_OK(vesta_matrix_set_values(matrix, truth.values, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_operator_create(matrix, &whole));
    check_products(context, &truth, 1, &whole);
    vesta_matrix_destroy(matrix);
    check_view(context, &truth, huge);
    finish_context(context);
    if (current_target() == TARGET_CARD && !huge)
        cr_skip_test("This card is too small: the Jacobian had only a few rows.");
}
