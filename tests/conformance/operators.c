/* Every operator against a dense copy: on matrices, on ranges of their columns, and on views. */
#include "forms.h"
#include "harness.h"
#include "parts.h"
#include "problems/shapes.h"

#include <math.h>
#include <string.h>

/* Entries and vectors are at most 1, and sums have at most some thousands of terms. */
static const double TOLERANCE = 1e-12;

static void check_close(const char *what, int64_t count, const double *found,
                        const long double *expected)
{
    for (int64_t i = 0; i < count; i++)
        CHECK_THAT(fabsl(found[i] - expected[i]) <= TOLERANCE * (1 + fabsl(expected[i])),
                   "entry %ld of %s is %.17g, not %.17Lg", (long)i, what, found[i], expected[i]);
}

static void check_product(vesta_context *context, vesta_operator *op, const dense_part *a,
                          bool transposed, double alpha, double beta)
{
    const int64_t inputs = transposed ? a->rows : a->columns;
    const int64_t outputs = transposed ? a->columns : a->rows;
    const double *x = random_vector(inputs);
    const double *y = beta == 0 ? scratch_filled(outputs, NAN) : random_vector(outputs);
    long double *expected = SCRATCH(long double, outputs);
    for (int64_t i = 0; beta != 0 && i < outputs; i++)
        expected[i] = (long double)beta * y[i];
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t j = 0; j < a->columns; j++)
            expected[transposed ? j : i] +=
                (long double)alpha * a->values[i * a->columns + j] * x[transposed ? i : j];

    const double *device_x = device_copy(context, inputs, x);
    double *results[] = {device_copy(context, outputs, y), device_copy(context, outputs, y)};
    const int64_t allocations = memory_usage(context).device_allocations;
    for (int run = 0; run < (beta == 0 ? 1 : 2); run++)
        CHECK_OK((transposed ? vesta_operator_multiply_transposed
                             : vesta_operator_multiply)(op, alpha, device_x, beta, results[run]));
    CHECK(memory_usage(context).device_allocations == allocations);
    const double *found = host_copy(context, outputs, results[0]);
    check_close(transposed ? "A' x" : "A x", outputs, found, expected);
    CHECK(beta == 0 || same_bits(outputs, found, host_copy(context, outputs, results[1])));
}

static long double column_product(const dense_part *a, int64_t j, int64_t k)
{
    long double sum = 0;
    for (int64_t i = 0; i < a->rows; i++)
        sum += (long double)a->values[i * a->columns + j] * a->values[i * a->columns + k];
    return sum;
}

static void check_norms(vesta_context *context, vesta_operator *op, const dense_part *a)
{
    long double *expected = SCRATCH(long double, a->columns);
    for (int64_t j = 0; j < a->columns; j++)
        expected[j] = column_product(a, j, j);
    double *norms = device_copy(context, a->columns, scratch_filled(a->columns, NAN));
    CHECK_OK(vesta_operator_squared_column_norms(op, norms));
    check_close("the norms", a->columns, host_copy(context, a->columns, norms), expected);
}

static void check_block_diagonal(vesta_context *context, vesta_operator *op, const dense_part *a)
{
    int64_t count = 0;
    for (int64_t block = 0; block < a->blocks; block++)
        count += (int64_t)a->block_sizes[block] * a->block_sizes[block];
    CHECK(vesta_operator_block_diagonal_count(op) == count);
    long double *expected = SCRATCH(long double, count);
    for (int64_t block = 0, first = 0, next = 0; block < a->blocks;
         first += a->block_sizes[block++])
        for (int64_t j = first; j < first + a->block_sizes[block]; j++)
            for (int64_t k = first; k < first + a->block_sizes[block]; k++)
                expected[next++] = column_product(a, j, k);
    double *blocks = device_copy(context, count, scratch_filled(count, NAN));
    CHECK_OK(vesta_operator_block_diagonal(op, blocks));
    check_close("the block diagonal", count, host_copy(context, count, blocks), expected);
}

/* Scales by powers of two and back, which leaves every value as it was. Destroys the operator. */
static void check_operator(vesta_context *context, vesta_operator *op, dense_part *a)
{
    CHECK(vesta_operator_rows(op) == a->rows && vesta_operator_columns(op) == a->columns);
    check_product(context, op, a, false, 1, 1);
    check_product(context, op, a, true, 1, 1);
    check_norms(context, op, a);

    double *scales = SCRATCH(double, a->columns);
    for (int64_t j = 0; j < a->columns; j++) {
        scales[j] = ldexp(j % 2 ? -1 : 1, (int)random_integer(-3, 0));
        for (int64_t i = 0; i < a->rows; i++)
            a->values[i * a->columns + j] *= scales[j];
    }
    CHECK_OK(vesta_operator_scale_columns(op, device_copy(context, a->columns, scales)));
    check_product(context, op, a, false, -0.5, 0);
    check_product(context, op, a, true, -0.5, 0);
    check_block_diagonal(context, op, a);
    for (int64_t j = 0; j < a->columns; j++)
        scales[j] = 1 / scales[j];
    CHECK_OK(vesta_operator_scale_columns(op, device_copy(context, a->columns, scales)));
    vesta_operator_destroy(op);
}

static void check_whole(vesta_context *context, const sample *matrix)
{
    describe_case("%s", matrix->name);
    vesta_matrix *blocks = sample_matrix(context, matrix, FORM_BLOCKS);
    vesta_operator *op = NULL;
    CHECK_OK(vesta_operator_create(blocks, &op));
    check_operator(context, op, dense_copy(matrix, 0, matrix->column_blocks));
    vesta_matrix_destroy(blocks);
}

static void check_halves(vesta_context *context, const sample *matrix, int64_t split)
{
    const int64_t cuts[] = {0, split, matrix->column_blocks};
    vesta_matrix *blocks = sample_matrix(context, matrix, FORM_BLOCKS);
    vesta_crs_view *view = view_of_matrix(blocks, split);
    for (int half = 0; half < 2; half++) {
        const int64_t count = cuts[half + 1] - cuts[half];
        vesta_operator *op = NULL;
        describe_case("half %d of %s, split at %ld", half, matrix->name, (long)split);
        CHECK_OK(vesta_operator_create_columns(blocks, cuts[half], count, &op));
        check_operator(context, op, dense_copy(matrix, cuts[half], count));
        describe_case("half %d of a view of %s, split at %ld", half, matrix->name, (long)split);
        CHECK_OK(vesta_operator_create_crs(view, half ? VESTA_PART_F : VESTA_PART_E, &op));
        check_operator(context, op, dense_copy(matrix, cuts[half], count));
    }
    vesta_crs_view_destroy(view);
    vesta_matrix_destroy(blocks);
}

Test(operators, agree_with_dense_algebra_on_ragged_blocks)
{
    vesta_context *context = test_context();
    const sample *matrix = ragged_sample(45, 34);
    check_whole(context, matrix);
    check_halves(context, matrix, 9);
    check_halves(context, ragged_sample(8, 4), 0);
    check_halves(context, ragged_sample(0, 4), 2);
    check_whole(context, ragged_sample(4, 0));

    describe_case("a whole view");
    vesta_matrix *blocks = sample_matrix(context, matrix, FORM_BLOCKS);
    vesta_crs_view *view = view_of_matrix(blocks, -1);
    vesta_operator *op = NULL;
    CHECK_OK(vesta_operator_create_crs(view, VESTA_PART_WHOLE, &op));
    check_operator(context, op, dense_copy(matrix, 0, matrix->column_blocks));
    vesta_crs_view_destroy(view);
    vesta_matrix_destroy(blocks);
    finish_context(context);
}

/* Every row has the first column block, and the second row has them all. */
static sample *cross_sample(int32_t height, int32_t width, int32_t rows, int32_t columns)
{
    sample *self = sample_begin("a long row and a long column", rows + columns, 2 * rows + columns);
    for (int32_t block = 0; block < columns; block++)
        sample_add_column(self, width);
    for (int32_t row = 0; row < rows; row++) {
        sample_add_row(self, height);
        sample_add_cell(self, 0);
        for (int32_t block = 0; block < columns; block++)
            if (row == 1 || block == row % columns)
                sample_add_cell(self, block);
    }
    sample_finish(self, true);
    return self;
}

Test(operators, serve_every_cell_size_and_length_of_row_and_column)
{
    vesta_context *context = test_context();
    const int32_t sizes[][2] = {{1, 1}, {2, 3}, {2, 9}, {3, 3}, {3, 9}, {6, 6}, {7, 7}, {4, 2}};
    for (int i = 0; i < LENGTH(sizes); i++)
        check_whole(context, cross_sample(sizes[i][0], sizes[i][1], i < 2 ? 300 : 90, 37));
    check_whole(context, cross_sample(2, 35, 20, 2));
    check_halves(context, cross_sample(1, 1, 5, 150), 70);
    const bundle_recipe bundle = {"2x3x9",
                                  .points = 40,
                                  .cameras = 4,
                                  .intrinsics = 1,
                                  .row_size = {2, 2},
                                  .point_size = {3, 3},
                                  .camera_size = {9, 9},
                                  .track = {2, 4},
                                  .long_track = 20,
                                  .unused_blocks = true};
    check_whole(context, bundle_sample(&bundle));
    finish_context(context);
}

/* So long that its runs are lengthened, to keep their number down. */
Test(operators, sum_a_column_of_a_hundred_thousand_cells)
{
    vesta_context *context = test_context();
    const sample *matrix = cross_sample(1, 17, 100000, 1);
    vesta_matrix *blocks = sample_matrix(context, matrix, FORM_BLOCKS);
    vesta_operator *op = NULL;
    CHECK_OK(vesta_operator_create(blocks, &op));
    check_norms(context, op, dense_copy(matrix, 0, 1));
    vesta_operator_destroy(op);
    vesta_matrix_destroy(blocks);
    finish_context(context);
}

#ifdef VESTA_EMULATED
/* Kernels must then loop over their work, and runs are sorted as those of a large matrix are. */
Test(operators, work_with_a_tiny_grid_and_cache)
{
    emulator_machine machine = emulator_get_machine();
    machine.max_grid_blocks = 3;
    machine.cache_bytes = 1024;
    emulator_set_machine(&machine);
    vesta_context *context = test_context();
    check_halves(context, ragged_sample(90, 12), 5);
    check_whole(context, cross_sample(2, 9, 400, 5));
    finish_context(context);
}
#endif

/* The columns from block `first` on, in a form that has no blocks. */
static void check_scalar(vesta_context *context, const sample *matrix, matrix_form form,
                         int64_t first)
{
    describe_case("%s as %s, from block %ld", matrix->name, form_name(form), (long)first);
    dense_part *part = dense_copy(matrix, first, matrix->column_blocks - first);
    int32_t *ones = SCRATCH(int32_t, part->columns);
    for (int64_t j = 0; j < part->columns; j++)
        ones[j] = 1;
    part->blocks = part->columns;
    part->block_sizes = ones;
    vesta_matrix *scalar = sample_matrix(context, matrix, form);
    vesta_operator *op = NULL;
    CHECK_OK(
        vesta_operator_create_columns(scalar, matrix->column_starts[first], part->columns, &op));
    check_operator(context, op, part);
    vesta_matrix_destroy(scalar);
}

Test(operators, serve_dense_and_compressed_matrices)
{
    vesta_context *context = test_context();
    const sample *matrix = ragged_sample(9, 5);
    const matrix_form forms[] = {FORM_CSR, FORM_CSC, FORM_PADDED_COLUMNS, FORM_PADDED_ROWS};
    for (int i = 0; i < LENGTH(forms); i++)
        for (int64_t first = 2; first >= 0; first -= 2)
            check_scalar(context, matrix, forms[i], first);
    finish_context(context);
}

/* A scalar matrix with an entry for each x in its rows, which end at a space. */
static sample *drawn_sample(const char *picture)
{
    const int64_t length = (int64_t)strlen(picture);
    const int64_t columns = (int64_t)strcspn(picture, " ");
    sample *self = sample_begin(picture, length, length);
    for (int64_t j = 0; j < columns; j++)
        sample_add_column(self, 1);
    for (int64_t first = 0; first < length; first += columns + 1) {
        sample_add_row(self, 1);
        for (int64_t j = 0; j < columns; j++)
            if (picture[first + j] == 'x')
                sample_add_cell(self, j);
    }
    sample_finish(self, false);
    return self;
}

Test(operators, find_the_blocks_of_a_matrix_stored_by_rows)
{
    vesta_context *context = test_context();
    const int32_t sizes[][2] = {{2, 9}, {3, 1}, {6, 2}, {4, 35}, {5, 3}};
    for (int i = 0; i < LENGTH(sizes); i++) {
        const sample *matrix = cross_sample(sizes[i][0], sizes[i][1], i == 0 ? 60 : 20, 4);
        check_scalar(context, matrix, FORM_CSR, 0);
        check_halves(context, matrix, 1);
    }
    const char *near_blocks[] = {
        "xx.. xx.. ..xx ..xx",                       /* Two true blocks. */
        "x. x. .x .x",                               /* As many entries, in other rows. */
        "xx. ..x xx. ..x",                           /* Rows that are not neighbours. */
        "x. .x .x .x",                               /* A stack would span two columns. */
        "x.xx x.xx x.xx x.xx",                       /* An empty column between. */
        "xxx... xxxx.. xxx... ...xxx ....xx ...xxx", /* Rows that are unevenly spaced. */
        "xxx... xxx... xxx... ...xxx ...xxx ...xxx",
        "xx. xx. xxx xxx xxx xx."};
    for (int i = 0; i < LENGTH(near_blocks); i++) {
        check_scalar(context, drawn_sample(near_blocks[i]), FORM_CSR, 0);
        check_scalar(context, drawn_sample(near_blocks[i]), FORM_CSC, 0);
    }
    finish_context(context);
}

Test(operators, follow_the_values_of_their_matrix)
{
    vesta_context *context = test_context();
    sample *matrix = ragged_sample(9, 5);
    vesta_matrix *blocks = matrix_without_values(context, matrix);
    vesta_operator *op = NULL;
    CHECK_OK(vesta_operator_create_columns(blocks, 1, 3, &op));
    double *vector = device_copy(context, matrix->rows + matrix->columns,
                                 random_vector(matrix->rows + matrix->columns));
    CHECK_FAILS(vesta_operator_squared_column_norms(op, vector), VESTA_INVALID_STATE, "no values");
    CHECK_OK(vesta_matrix_set_values(blocks, matrix->values, VESTA_MEMORY_HOST));
    check_norms(context, op, dense_copy(matrix, 1, 3));
    sample_randomize(matrix);
    CHECK_OK(vesta_matrix_wrap_values(blocks,
                                      device_copy(context, matrix->value_count, matrix->values)));
    check_norms(context, op, dense_copy(matrix, 1, 3));

    vesta_solver *solver = NULL;
    DECLARE(vesta_damping, damping);
    damping.beta = 1;
    CHECK_OK(vesta_solver_analyze(blocks, NULL, &solver));
    CHECK_OK(vesta_solver_factor(solver, &damping));
    CHECK_OK(vesta_operator_scale_columns(op, vector));
    CHECK_FAILS(vesta_solver_solve(solver, random_vector(matrix->rows),
                                   SCRATCH(double, matrix->columns), NULL),
                VESTA_INVALID_STATE, "values");
    vesta_solver_destroy(solver);
    vesta_operator_destroy(op);
    vesta_matrix_destroy(blocks);
    finish_context(context);
}

Test(operators, refuse_misuse)
{
    vesta_context *context = test_context();
    const sample *matrix = ragged_sample(9, 5);
    vesta_matrix *blocks = sample_matrix(context, matrix, FORM_BLOCKS);
    vesta_matrix *symmetric = sample_matrix(context, mixed_sample(VESTA_SYMMETRIC_UPPER), FORM_CSR);
    vesta_operator *op = scratch_bytes(1);
    CHECK_FAILS(vesta_operator_create(NULL, &op), VESTA_INVALID_ARGUMENT, "NULL");
    CHECK(!op);
    CHECK_FAILS(vesta_operator_create(symmetric, &op), VESTA_UNSUPPORTED, "symmetric");
    CHECK_FAILS(vesta_operator_create_crs(NULL, VESTA_PART_E, &op), VESTA_INVALID_ARGUMENT, "view");
    CHECK_FAILS(vesta_operator_create_columns(blocks, 2, 4, &op), VESTA_INVALID_ARGUMENT, "4", "5");
    CHECK_FAILS(vesta_operator_create_columns(blocks, -1, 1, &op), VESTA_INVALID_ARGUMENT, "-1");
    CHECK_OK(vesta_operator_create(blocks, &op));
    double *x = device_copy(context, 200, random_vector(200));
    CHECK_FAILS(vesta_operator_multiply(NULL, 1, x, 1, x), VESTA_INVALID_ARGUMENT, "operator");
    CHECK_FAILS(vesta_operator_multiply(op, 1, x, 1, NULL), VESTA_INVALID_ARGUMENT, "y", "NULL");
    CHECK_FAILS(vesta_operator_multiply_transposed(op, 1, x, 1, x + matrix->rows - 1),
                VESTA_INVALID_ARGUMENT, "overlap");
    CHECK_OK(vesta_operator_multiply_transposed(op, 1, x, 1, x + matrix->rows));
    CHECK_FAILS(vesta_operator_scale_columns(op, NULL), VESTA_INVALID_ARGUMENT, "scales");
    CHECK_FAILS(vesta_operator_block_diagonal(op, NULL), VESTA_INVALID_ARGUMENT, "blocks");
    vesta_operator_destroy(op);
    vesta_matrix_destroy(blocks);

    blocks = sample_matrix(context, cross_sample(1, 46341, 1, 1), FORM_BLOCKS);
    CHECK_OK(vesta_operator_create(blocks, &op));
    CHECK_FAILS(vesta_operator_block_diagonal(op, x), VESTA_TOO_LARGE, "46341");
    vesta_operator_destroy(op);
    vesta_operator_destroy(NULL);
    vesta_matrix_destroy(blocks);
    vesta_matrix_destroy(symmetric);
    finish_context(context);
}
