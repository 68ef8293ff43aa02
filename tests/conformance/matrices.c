#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

/* Each case spoils one thing in a copy of `good`, and names the words that the message needs. */
#define CHECK_LAYOUT(create, spoil, status, ...)                                                   \
    do {                                                                                           \
        layout = good;                                                                             \
        spoil;                                                                                     \
        vesta_matrix *refused = scratch_bytes(1);                                                  \
        CHECK_FAILS(create(context, &layout, &refused), status, __VA_ARGS__);                      \
        CHECK(!refused);                                                                           \
    } while (0)
#define CHECK_DENSE(spoil, ...)                                                                    \
    CHECK_LAYOUT(vesta_matrix_create_dense, spoil, VESTA_INVALID_ARGUMENT, __VA_ARGS__)
#define CHECK_BLOCKS(spoil, ...)                                                                   \
    CHECK_LAYOUT(vesta_matrix_create_block_sparse, spoil, VESTA_INVALID_ARGUMENT, __VA_ARGS__)
#define CHECK_COMPRESSED(spoil, ...)                                                               \
    CHECK_LAYOUT(vesta_matrix_create_compressed, spoil, VESTA_INVALID_ARGUMENT, __VA_ARGS__)
#define INTS(...) ((const int32_t[]){__VA_ARGS__})
#define LONGS(...) ((const int64_t[]){__VA_ARGS__})

static void check_dense_refusals(vesta_context *context)
{
    DECLARE(vesta_dense_layout, good);
    good.rows = 7;
    good.columns = 4;
    vesta_dense_layout layout;
    CHECK_DENSE(layout.struct_size = 0, "vesta_dense_layout_init");
    CHECK_DENSE(layout.rows = -7, "-7");
    CHECK_DENSE(layout.columns = -4, "-4");
    CHECK_DENSE(layout.leading = 6, "leading", "6", "7");
    CHECK_DENSE((layout.leading = 3, layout.order = VESTA_ROW_MAJOR), "leading", "3", "4");
    CHECK_DENSE(layout.order = 9, "order", "9");
    CHECK_DENSE(layout.symmetry = 9, "symmetry", "9");
    CHECK_DENSE(layout.symmetry = VESTA_SYMMETRIC_LOWER, "7", "4");
    CHECK_LAYOUT(vesta_matrix_create_dense, layout.rows = layout.columns = INT64_C(1) << 40,
                 VESTA_TOO_LARGE, "");
    CHECK_LAYOUT(vesta_matrix_create_dense, layout.rows = INT32_MAX, VESTA_TOO_LARGE, "rows");
    CHECK_LAYOUT(vesta_matrix_create_dense, layout.leading = INT64_MAX / 2, VESTA_TOO_LARGE, "");
    vesta_matrix *matrix = NULL;
    CHECK_FAILS(vesta_matrix_create_dense(context, NULL, &matrix), VESTA_INVALID_ARGUMENT, "NULL");
    CHECK_FAILS(vesta_matrix_create_dense(NULL, &good, &matrix), VESTA_INVALID_ARGUMENT, "NULL");
}

static void check_block_refusals(vesta_context *context)
{
    DECLARE(vesta_block_sparse_layout, good);
    good.row_blocks = 3;
    good.column_blocks = 3;
    good.row_block_sizes = INTS(2, 2, 1);
    good.column_block_sizes = INTS(2, 1, 2);
    good.row_cells = LONGS(0, 2, 3, 5);
    good.cell_columns = INTS(0, 2, 1, 2, 0);
    vesta_matrix *matrix = NULL;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &good, &matrix));
    CHECK(vesta_matrix_value_count(matrix) == 14);
    vesta_matrix_destroy(matrix);

    vesta_block_sparse_layout layout;
    CHECK_BLOCKS(layout.row_blocks = -3, "-3");
    CHECK_BLOCKS(layout.row_block_sizes = NULL, "NULL");
    CHECK_BLOCKS(layout.column_block_sizes = NULL, "NULL");
    CHECK_BLOCKS(layout.row_cells = NULL, "NULL");
    CHECK_BLOCKS(layout.cell_columns = NULL, "NULL");
    CHECK_BLOCKS(layout.row_block_sizes = INTS(2, 0, 1), "row block 1");
    CHECK_BLOCKS(layout.column_block_sizes = INTS(2, 1, -6), "column block 2", "-6");
    CHECK_BLOCKS(layout.row_cells = LONGS(1, 2, 3, 5), "row_cells");
    CHECK_BLOCKS(layout.row_cells = LONGS(0, 3, 2, 5), "row_cells");
    CHECK_BLOCKS(layout.cell_columns = INTS(0, 2, 1, 2, 17), "cell 4", "17");
    CHECK_BLOCKS(layout.cell_columns = INTS(0, 2, -1, 2, 0), "cell 2", "-1");
    CHECK_BLOCKS(layout.cell_columns = INTS(0, 2, 1, 1, 1), "row block 2", "column block 1");
    CHECK_BLOCKS(layout.cell_offsets = LONGS(0, 4, 8, -2, 12), "cell 3", "-2");
    CHECK_BLOCKS(layout.value_count = 13, "13");
    CHECK_BLOCKS(layout.value_count = -1, "-1");
    CHECK_BLOCKS(layout.symmetry = VESTA_SYMMETRIC_UPPER, "block 1");
    CHECK_BLOCKS(layout.reserved = 1, "reserved");
    CHECK_LAYOUT(vesta_matrix_create_block_sparse,
                 layout.cell_offsets = LONGS(0, 4, 8, 10, INT64_MAX), VESTA_TOO_LARGE, "");
    CHECK_LAYOUT(vesta_matrix_create_block_sparse,
                 layout.column_block_sizes = INTS(INT32_MAX, INT32_MAX, 1), VESTA_TOO_LARGE, "");
}

static void check_compressed_refusals(vesta_context *context)
{
    DECLARE(vesta_compressed_layout, good);
    good.rows = 3;
    good.columns = 4;
    good.starts = INTS(0, 2, 2, 5);
    good.indices = INTS(3, 0, 1, 3, 2);
    vesta_compressed_layout layout;
    CHECK_COMPRESSED(layout.rows = -3, "-3");
    CHECK_COMPRESSED(layout.starts = NULL, "NULL");
    CHECK_COMPRESSED(layout.indices = NULL, "NULL");
    CHECK_COMPRESSED(layout.start_bits = 16, "16");
    CHECK_COMPRESSED(layout.index_bits = 8, "8");
    CHECK_COMPRESSED(layout.starts = INTS(1, 3, 3, 6), "starts");
    CHECK_COMPRESSED(layout.starts = INTS(0, 3, 2, 5), "starts");
    CHECK_COMPRESSED(layout.indices = INTS(3, 0, 1, 4, 2), "entry 3", "4");
    CHECK_COMPRESSED(layout.indices = INTS(3, -1, 1, 3, 2), "entry 1", "-1");
    CHECK_COMPRESSED(layout.indices = INTS(3, 0, 1, 3, 1), "row 2", "column 1");
    CHECK_COMPRESSED((layout.index_bits = 64, layout.indices = LONGS(3, 0, 1, 3, 4294967298)),
                     "entry 4", "4294967298");
    CHECK_COMPRESSED((layout.order = VESTA_COLUMN_MAJOR, layout.starts = INTS(0, 2, 2, 5, 5)),
                     "entry 0", "row 3");
    CHECK_COMPRESSED(layout.symmetry = VESTA_SYMMETRIC_LOWER, "3", "4");
}

Test(matrices, a_single_column_may_have_any_leading_dimension)
{
    vesta_context *context = test_context();
    DECLARE(vesta_dense_layout, layout);
    layout.rows = 2;
    layout.columns = 1;
    layout.leading = INT64_C(1) << 60;
    const double values[] = {3, 4};
    const double b[] = {6, 8};
    double x = 0;
    vesta_matrix *matrix = NULL;
    vesta_solver *solver = NULL;
    CHECK_OK(vesta_matrix_create_dense(context, &layout, &matrix));
    CHECK_OK(vesta_matrix_set_values(matrix, values, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_solver_analyze(matrix, NULL, &solver));
    CHECK_OK(vesta_solver_factor(solver, NULL));
    CHECK_OK(vesta_solver_solve(solver, b, &x, NULL));
    CHECK(fabs(x - 2) < 1e-14);
    vesta_solver_destroy(solver);
    vesta_matrix_destroy(matrix);
    finish_context(context);
}

Test(matrices, refuse_a_bad_structure_and_say_where)
{
    vesta_context *context = test_context();
    const int64_t idle = memory_usage(context).device_bytes;
    check_dense_refusals(context);
    check_block_refusals(context);
    check_compressed_refusals(context);
    CHECK(memory_usage(context).device_bytes == idle);
    finish_context(context);
}

static void check_current_values(const fixture *opened)
{
    CHECK_OK(vesta_solver_factor(opened->solver, NULL));
    const oracle truth = oracle_make(opened->sample, NULL, NULL);
    check_factor(opened, &truth);
}

static void check_value_sources(vesta_context *context, const method_case *method)
{
    sample *matrix = mixed_sample(VESTA_GENERAL);
    const int64_t count = matrix->value_count;
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(method));
    check_current_values(&opened);

    sample_randomize(matrix);
    CHECK_OK(vesta_matrix_set_values(opened.matrix, device_copy(context, count, matrix->values),
                                     VESTA_MEMORY_DEVICE));
    check_current_values(&opened);

    double *own = NULL;
    CHECK_OK(vesta_matrix_values(opened.matrix, &own));
    CHECK(same_bits(count, host_copy(context, count, own), matrix->values));
    sample_randomize(matrix);
    write_device(context, count * (int64_t)sizeof *own, matrix->values, own);
    check_current_values(&opened);

    /* The second array is aligned to one number only. */
    for (int shift = 0; shift < 2; shift++) {
        double *wrapped = device_copy(context, count + 1, random_vector(count + 1)) + shift;
        CHECK_OK(vesta_matrix_wrap_values(opened.matrix, wrapped));
        sample_randomize(matrix);
        CHECK_OK(vesta_matrix_set_values(opened.matrix, matrix->values, VESTA_MEMORY_HOST));
        CHECK(same_bits(count, host_copy(context, count, wrapped), matrix->values));
        check_current_values(&opened);
    }
    fixture_close(&opened);
}

Test(matrices, take_values_from_the_host_the_device_or_in_place)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        check_value_sources(context, method);

    const sample *fresh = mixed_sample(VESTA_GENERAL);
    const vesta_block_sparse_layout layout = sample_layout(fresh);
    vesta_matrix *matrix = NULL;
    double *values = NULL;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &matrix));
    CHECK_FAILS(vesta_matrix_set_values(matrix, NULL, VESTA_MEMORY_HOST), VESTA_INVALID_ARGUMENT,
                "NULL");
    CHECK_OK(vesta_matrix_values(matrix, &values));
    CHECK(same_bits(fresh->value_count, host_copy(context, fresh->value_count, values),
                    scratch_filled(fresh->value_count, 0)));
    vesta_matrix_destroy(matrix);
    finish_context(context);
}
