/* CRS views hold exactly the entries of their matrix, by whatever route the values came. */
#include "forms.h"
#include "harness.h"
#include "parts.h"
#include "problems/shapes.h"

#include <math.h>
#include <string.h>

enum {
    MEBIBYTE = 1 << 20
};

static int64_t *read_indices(vesta_context *context, int32_t bits, int64_t count,
                             const void *device)
{
    int64_t *wide = SCRATCH(int64_t, count);
    int32_t *narrow = SCRATCH(int32_t, count);
    read_device(context, count * bits / 8, device, bits == 64 ? (void *)wide : (void *)narrow);
    for (int64_t i = 0; bits == 32 && i < count; i++)
        wide[i] = narrow[i];
    return wide;
}

/* Checks that the part has the dense copy's entries and no other. Counts the values that differ. */
static int64_t wrong_in_part(vesta_context *context, vesta_crs_arrays crs,
                             const dense_part *expected)
{
    CHECK(crs.rows == expected->rows && crs.columns == expected->columns);
    const int64_t *starts = read_indices(context, crs.index_bits, crs.rows + 1, crs.row_starts);
    const int64_t *columns = read_indices(context, crs.index_bits, crs.entries, crs.column_indices);
    const double *values = host_copy(context, crs.entries, crs.values);
    int64_t next = 0;
    int64_t wrong = 0;
    for (int64_t i = 0; i < crs.rows; i++) {
        CHECK(starts[i] == next);
        for (int64_t j = 0; j < crs.columns; j++) {
            if (!expected->stored[i * crs.columns + j])
                continue;
            CHECK(next < crs.entries && columns[next] == j);
            wrong += values[next++] != expected->values[i * crs.columns + j];
        }
    }
    CHECK(starts[crs.rows] == next && crs.entries == next);
    return wrong;
}

static int64_t wrong_in_view(vesta_context *context, const vesta_crs_view *view,
                             const sample *matrix, int64_t split)
{
    const int64_t blocks = matrix->column_blocks;
    if (split < 0)
        return wrong_in_part(context, part_arrays(view, VESTA_PART_WHOLE),
                             dense_copy(matrix, 0, blocks));
    return wrong_in_part(context, part_arrays(view, VESTA_PART_E), dense_copy(matrix, 0, split)) +
           wrong_in_part(context, part_arrays(view, VESTA_PART_F),
                         dense_copy(matrix, split, blocks - split));
}

static void check_view(vesta_context *context, const vesta_crs_view *view, const sample *matrix,
                       int64_t split)
{
    const int64_t wrong = wrong_in_view(context, view, matrix, split);
    CHECK_THAT(wrong == 0, "%ld values of the view are wrong", (long)wrong);
}

/* Each route brings new values, so none can pass on what the last one left. */
static void check_routes(vesta_context *context, vesta_crs_view *view, sample *matrix,
                         int64_t split)
{
    const int64_t count = matrix->value_count;
    const size_t bytes = (size_t)count * sizeof(double);
    sample_randomize(matrix);
    double *pageable = scratch_copy(count, matrix->values);
    CHECK_OK(vesta_crs_view_set_values(view, pageable, VESTA_MEMORY_HOST));
    memset(pageable, 0xff, bytes);
    check_view(context, view, matrix, split);

    sample_randomize(matrix);
    vesta_pinned_host_buffer *pinned = NULL;
    CHECK_OK(vesta_pinned_host_buffer_create(context, (int64_t)bytes, &pinned));
    double *locked = memcpy(vesta_pinned_host_buffer_data(pinned), matrix->values, bytes);
    CHECK_OK(vesta_crs_view_set_values(view, locked, VESTA_MEMORY_HOST));
    check_view(context, view, matrix, split);
    vesta_pinned_host_buffer_destroy(pinned);

    sample_randomize(matrix);
    CHECK_OK(vesta_crs_view_set_values(view, device_copy(context, count, matrix->values),
                                       VESTA_MEMORY_DEVICE));
    check_view(context, view, matrix, split);
}

/* Returns whether each part is a straight copy: 1 for the whole or E, plus 2 for F. */
static int check_sample(vesta_context *context, sample *matrix, int64_t split, int64_t chunk_values,
                        int32_t index_bits)
{
    describe_case("%s, split at %ld, chunks of %ld", matrix->name, (long)split, (long)chunk_values);
    vesta_matrix *structure = matrix_without_values(context, matrix);
    DECLARE(vesta_crs_view_options, options);
    options.split_block = split;
    options.chunk_values = chunk_values;
    options.index_bits = index_bits;
    vesta_crs_view *view = NULL;
    CHECK_OK(vesta_crs_view_create(structure, &options, &view));
    const vesta_crs_arrays first = part_arrays(view, split < 0 ? VESTA_PART_WHOLE : VESTA_PART_E);
    CHECK(first.index_bits == (index_bits == 64 ? 64 : 32));
    CHECK(same_bits(first.entries, host_copy(context, first.entries, first.values),
                    SCRATCH(double, first.entries)));
    check_routes(context, view, matrix, split);
    const int straight =
        first.straight_copy + 2 * (split >= 0 && part_arrays(view, VESTA_PART_F).straight_copy);
    vesta_crs_view_destroy(view);
    vesta_matrix_destroy(structure);
    return straight;
}

/* A chunk size that leaves the last chunk short. */
static int64_t uneven_chunk(const sample *matrix)
{
    int64_t chunk = random_integer(matrix->value_count / 9, matrix->value_count / 3);
    while (matrix->value_count % chunk == 0)
        chunk++;
    return chunk;
}

Test(views, hold_every_entry_of_e_and_f)
{
    vesta_context *context = test_context();
    for (int schedule = 0; select_stream_schedule(schedule); schedule++)
        for (int round = 0; round < (current_target() == TARGET_EMULATOR ? 1 : 5); round++) {
            sample *matrix = ragged_sample(40, 14);
            const int64_t splits[] = {-1, 0, random_integer(2, 12), 14};
            for (int i = 0; i < LENGTH(splits); i++)
                check_sample(context, matrix, splits[i], uneven_chunk(matrix),
                             (schedule + round) % 2 ? 64 : 0);
        }
    finish_context(context);
}

/* A test of the check above, which would pass just as well if it never looked at F. */
Test(views, are_caught_with_one_wrong_value_in_f)
{
    vesta_context *context = test_context();
    const sample *matrix = ragged_sample(12, 6);
    vesta_matrix *blocks = sample_matrix(context, matrix, FORM_BLOCKS);
    vesta_crs_view *view = view_of_matrix(blocks, 2);
    const vesta_crs_arrays f = part_arrays(view, VESTA_PART_F);
    const int64_t places[] = {0, f.entries / 2, f.entries - 1};
    for (int i = 0; i < LENGTH(places); i++) {
        double *value = f.values + places[i];
        const double almost = nextafter(*host_copy(context, 1, value), INFINITY);
        CHECK_OK(vesta_vector_fill(context, 1, almost, value));
        CHECK(wrong_in_view(context, view, matrix, 2) == i + 1);
    }
    vesta_crs_view_destroy(view);
    vesta_matrix_destroy(blocks);
    finish_context(context);
}

Test(views, take_lines_that_span_chunks_and_cells_that_share_values)
{
    vesta_context *context = test_context();
    sample *wide = sample_begin("wide cells", 4, 6);
    sample_add_column(wide, 70);
    sample_add_column(wide, 45);
    for (int row = 0; row < 3; row++) {
        sample_add_row(wide, 2);
        sample_add_cell(wide, 1);
        sample_add_cell(wide, 0);
    }
    sample_finish(wide, true);
    check_sample(context, wide, -1, 13, 32);
    wide->cell_offsets[0] = wide->cell_offsets[1] = wide->cell_offsets[2] = 0;
    check_sample(context, wide, 1, 64, 0);
    check_sample(context, ragged_sample(3, 3), 1, 1, 0);
    check_sample(context, ragged_sample(0, 3), 1, 0, 0);
    check_sample(context, ragged_sample(4, 0), 0, 0, 0);
    finish_context(context);
}

/* Ceres's layout: all cells of E, then all of F. With two cameras in a row, F's must be permuted.
 */
static sample *ceres_sample(int32_t points, int32_t observations, int cameras_in_row)
{
    const int32_t cameras = 3;
    sample *self = sample_begin("Ceres's layout", observations + points + cameras,
                                (int64_t)observations * (1 + cameras_in_row));
    for (int32_t block = 0; block < points + cameras; block++)
        sample_add_column(self, block < points ? 3 : 9);
    for (int32_t row = 0; row < observations; row++) {
        sample_add_row(self, 2);
        sample_add_cell(self, row % points);
        for (int i = 0; i < cameras_in_row; i++)
            sample_add_cell(self, points + (row + i) % cameras);
    }
    sample_finish(self, false);
    int64_t next[] = {0, (int64_t)6 * observations};
    for (int64_t cell = 0; cell < self->cells; cell++) {
        const bool in_f = self->cell_columns[cell] >= points;
        self->cell_offsets[cell] = next[in_f];
        next[in_f] += in_f ? 18 : 6;
    }
    return self;
}

Test(views, copy_straight_where_the_layouts_agree)
{
    vesta_context *context = test_context();
    CHECK(check_sample(context, ceres_sample(7, 30, 1), 7, 0, 0) == 3);
    CHECK(check_sample(context, ceres_sample(7, 30, 2), 7, 101, 0) == 1);
    CHECK(check_sample(context, ceres_sample(7, 30, 1), -1, 101, 0) == 0);
    finish_context(context);
}

Test(views, follow_a_compressed_matrix_on_the_device)
{
    vesta_context *context = test_context();
    const sample *matrix = ceres_sample(7, 30, 1);
    for (matrix_form form = FORM_CSR; form <= FORM_CSC; form++) {
        vesta_matrix *compressed = sample_matrix(context, matrix, form);
        vesta_crs_view *view = view_of_matrix(compressed, -1);
        CHECK(form == FORM_CSR || !part_arrays(view, VESTA_PART_WHOLE).straight_copy);
        check_view(context, view, matrix, -1);
        vesta_crs_view_destroy(view);
        vesta_matrix_destroy(compressed);
    }
    finish_context(context);
}

/* Two tall cells side by side, of 16 columns each; value k is k. */
static vesta_matrix *tall_matrix(vesta_context *context, int32_t rows)
{
    DECLARE(vesta_block_sparse_layout, layout);
    layout.row_blocks = 1;
    layout.column_blocks = 2;
    layout.row_block_sizes = &rows;
    layout.column_block_sizes = (const int32_t[]){16, 16};
    layout.row_cells = (const int64_t[]){0, 2};
    layout.cell_columns = (const int32_t[]){0, 1};
    vesta_matrix *matrix = NULL;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &matrix));
    return matrix;
}

/* Returns the bytes of pinned memory, and of device memory beyond what the view is known to hold.
 */
static int64_t check_tall_upload(vesta_context *context, int32_t rows)
{
    const int64_t count = (int64_t)32 * rows;
    double *values = SCRATCH(double, count);
    for (int64_t k = 0; k < count; k++)
        values[k] = (double)k;
    vesta_matrix *matrix = tall_matrix(context, rows);
    const int64_t before = memory_usage(context).device_bytes;
    vesta_crs_view *view = NULL;
    CHECK_OK(vesta_crs_view_create(matrix, NULL, &view));
    const int64_t allocations = memory_usage(context).device_allocations;
    CHECK_OK(vesta_crs_view_set_values(view, values, VESTA_MEMORY_HOST));
    memset(values, 0xff, (size_t)count * sizeof *values);
    const vesta_memory_usage usage = memory_usage(context);
    CHECK(usage.device_allocations == allocations);

    const double *crs = host_copy(context, count, part_arrays(view, VESTA_PART_WHOLE).values);
    for (int64_t k = 0; k < count; k++) {
        const int64_t source = k % 32 / 16 * (count / 2) + k / 32 * 16 + k % 16;
        CHECK_THAT(crs[k] == (double)source, "entry %ld is %g", (long)k, crs[k]);
    }
    vesta_crs_view_destroy(view);
    vesta_matrix_destroy(matrix);
    const int64_t crs_and_moves = 12 * count + (int64_t)(4 + 2 * 20) * rows + 4;
    return usage.pinned_bytes + usage.device_bytes - before - crs_and_moves;
}

Test(views, stage_an_upload_of_any_size_in_64_mebibytes)
{
    vesta_context *context = test_context();
    const int64_t staging = check_tall_upload(context, 9 * MEBIBYTE / 256);
    CHECK(staging <= (int64_t)64 * MEBIBYTE);
    CHECK(check_tall_upload(context, 67 * MEBIBYTE / 256) == staging);
    finish_context(context);
}

static void check_bad_options(const vesta_matrix *matrix)
{
    const struct {
        vesta_crs_view_options options;
        const char *word;
    } cases[] = {{{.split_block = -2}, "-2"},        {{.split_block = 7}, "7"},
                 {{.chunk_values = -3}, "-3"},       {{.chunk_values = 1048577}, "1048577"},
                 {{.index_bits = 16}, "index_bits"}, {{.reserved = 1}, "reserved"}};
    for (int i = 0; i < LENGTH(cases); i++) {
        vesta_crs_view_options options = cases[i].options;
        options.struct_size = sizeof options;
        vesta_crs_view *view = scratch_bytes(1);
        CHECK_FAILS(vesta_crs_view_create(matrix, &options, &view), VESTA_INVALID_ARGUMENT,
                    cases[i].word);
        CHECK(!view);
    }
}

Test(views, refuse_misuse)
{
    vesta_context *context = test_context();
    vesta_matrix *matrix = sample_matrix(context, ragged_sample(9, 6), FORM_BLOCKS);
    vesta_matrix *dense = sample_matrix(context, dense_sample(3, 2), FORM_DENSE_ROWS);
    vesta_matrix *symmetric =
        sample_matrix(context, mixed_sample(VESTA_SYMMETRIC_LOWER), FORM_BLOCKS);
    check_bad_options(matrix);
    vesta_crs_view *view = NULL;
    CHECK_FAILS(vesta_crs_view_create(NULL, NULL, &view), VESTA_INVALID_ARGUMENT, "matrix");
    CHECK_FAILS(vesta_crs_view_create(dense, NULL, &view), VESTA_UNSUPPORTED, "dense");
    CHECK_FAILS(vesta_crs_view_create(symmetric, NULL, &view), VESTA_UNSUPPORTED, "symmetric");
    DECLARE(vesta_crs_arrays, arrays);
    for (int split = -1; split <= 0; split++) {
        view = view_of_matrix(matrix, split);
        CHECK_FAILS(
            vesta_crs_view_get_arrays(view, split < 0 ? VESTA_PART_F : VESTA_PART_WHOLE, &arrays),
            VESTA_INVALID_ARGUMENT, split < 0 ? "whole" : "partitioned");
        CHECK_FAILS(vesta_crs_view_get_arrays(view, 3, &arrays), VESTA_INVALID_ARGUMENT, "3");
        CHECK_FAILS(vesta_crs_view_set_values(view, NULL, VESTA_MEMORY_HOST),
                    VESTA_INVALID_ARGUMENT, "values");
        CHECK_FAILS(vesta_crs_view_set_values(view, (const double[]){NAN}, 5),
                    VESTA_INVALID_ARGUMENT, "5");
        vesta_crs_view_destroy(view);
    }
    vesta_crs_view_destroy(NULL);
    vesta_matrix_destroy(symmetric);
    vesta_matrix_destroy(dense);
    vesta_matrix_destroy(matrix);
    finish_context(context);
}

#ifdef VESTA_EMULATED
Test(views, upload_when_pinning_fails)
{
    for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
        vesta_context *context = test_context();
        const int64_t failures = emulator_read_counters().injected_failures;
        emulator_fail_nth(EMULATOR_FAIL_PINNED_ALLOCATION, 1);
        check_tall_upload(context, 9 * MEBIBYTE / 256);
        CHECK(emulator_read_counters().injected_failures == failures + 1);
        CHECK(memory_usage(context).pinned_bytes == 0);
        finish_context(context);
    }
}
#endif
