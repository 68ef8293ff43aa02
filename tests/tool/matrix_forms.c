/* Every form of a Matrix Market file gives the matrix that it stands for. */
#include <glob.h>

#include "fixture.h"
#include "formats/matrix_forms.h"
#include "formats/matrix_market.h"

SCRATCH_SUITE(matrix_forms);

static double entry(const market_matrix *matrix, int64_t row, int64_t column)
{
    if (!matrix->row_starts)
        return matrix->values[row + column * matrix->rows];
    if (matrix->symmetric && column > row)
        return entry(matrix, column, row);
    for (int64_t k = matrix->row_starts[row]; k < matrix->row_starts[row + 1]; k++) {
        if (matrix->column_indices[k] == column)
            return matrix->values[k];
    }
    return 0;
}

/* Row by row, as in "1 2; 3 4". */
static const char *shown(market_matrix *matrix)
{
    const char *result = "";
    for (int64_t row = 0; row < matrix->rows; row++) {
        for (int64_t column = 0; column < matrix->columns; column++)
            result = formatted("%s%s%g", result,
                               column > 0 ? " "
                               : row > 0  ? "; "
                                          : "",
                               entry(matrix, row, column));
    }
    matrix_market_release(matrix);
    return result;
}

Test(matrix_forms, each_form_gives_its_matrix)
{
    static const struct {
        const char *file, *matrix;
        bool symmetric;
    } forms[] = {
        {"matrix coordinate real general|2 3 3|2 3 5|1 2 4|2 1 3", "0 4 0; 3 0 5", false},
        {"matrix coordinate real general|2 3 4|2 1 3|1 1 1|2 1 1|1 3 5", "1 0 5; 4 0 0", false},
        {"matrix coordinate real general|2 3 3|1 3 5|1 1 1|2 2 3", "1 0 5; 0 3 0", false},
        {"matrix coordinate integer general|2 2 4|2 1 1|1 1 7|2 1 2|2 1 3", "7 0; 6 0", false},
        {"matrix coordinate pattern symmetric|2 2 2|2 1|2 2", "0 1; 1 1", true},
        {"matrix coord real symmetric|2 2 3|1 2 5|1 1 1|1 2 1", "1 6; 6 0", true},
        {"matrix coordinate real hermitian|2 2 1|2 1 5", "0 5; 5 0", true},
        {"matrix coordinate real skew-symmetric|2 2 1|2 1 5", "0 -5; 5 0", false},
        {"matrix coordinate real general|2 2 4|1 2 1|2 1 3|1 2 2|2 2 9", "0 3; 3 9", true},
        {"matrix coordinate real general|2 2 2|1 1 1|1 2 0", "1 0; 0 0", true},
        {"matrix coordinate real general|2 2 2|1 2 1|2 1 1.0000000000000002", "0 1; 1 0", false},
        {"matrix coordinate real general|0 0 0", "", true},
        {"matrix array real general|2 3|1|2|3|4|5|6", "1 3 5; 2 4 6", false},
        {"matrix array integer general|2 2|1|2|2|4", "1 2; 2 4", true},
        {"matrix array real symmetric|3 3|1|2|3|4|5|6", "1 2 3; 2 4 5; 3 5 6", true},
        {"matrix array real skew-symmetric|3 3|1|2|3", "0 -1 -2; 1 0 -3; 2 3 0", false},
        {"vector array real general|2|1|2", "1; 2", false},
        {"vector coordinate real general|3 3|3 1|1 2|3 4", "2; 0; 5", false}};
    for (size_t i = 0; i < COUNT(forms); i++) {
        write_file("f", formatted("%%%%MatrixMarket %s", replaced(forms[i].file, "|", "\n")));
        market_matrix matrix;
        ASSERT_OK(matrix_market_read("f", &matrix));
        const int64_t rows = matrix.rows;
        cr_expect(matrix.symmetric == forms[i].symmetric, "%s", forms[i].file);
        const char *as_matrix = shown(&matrix);
        cr_expect_str_eq(as_matrix, forms[i].matrix);

        ASSERT_OK(matrix_market_read_dense("f", rows, &matrix));
        cr_expect(!matrix.row_starts);
        const char *as_right_sides = shown(&matrix);
        cr_expect_str_eq(as_right_sides, forms[i].matrix);
    }
}

/* Each value is the entry's first place, from which its indices follow. */
static int32_t scattered(double place, uint64_t factor, int32_t size)
{
    return (int32_t)((((uint64_t)place + 1) * factor >> 32) % (uint64_t)size);
}

Test(matrix_forms, entries_in_any_order_are_sorted_and_repeats_keep_theirs)
{
    /* Rows, columns and entries: one band or several, and from no digit of an index to three. */
    static const int32_t sizes[][3] = {{1, 50, 300},       {50, 1, 300},
                                       {3, 5000, 70000},   {300, 200, 70000},
                                       {70000, 9, 140000}, {INT32_MAX - 1, INT32_MAX - 1, 40000}};
    static const uint64_t factors[] = {0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const int32_t *size = sizes[i];
        triplets t;
        ASSERT_OK(triplets_create(size[2], &t));
        for (int k = 0; k < size[2]; k++)
            triplets_add(&t, scattered(k, factors[0], size[0]), scattered(k, factors[1], size[1]),
                         k);
        ASSERT_OK(triplets_sort(&t, size[0], size[1]));
        int wrong = t.count != size[2];
        int64_t last = -1;
        for (int k = 0; k < size[2]; k++) {
            const int64_t key = (int64_t)t.rows[k] * size[1] + t.columns[k];
            wrong += t.rows[k] != scattered(t.values[k], factors[0], size[0]) ||
                     t.columns[k] != scattered(t.values[k], factors[1], size[1]) || key < last ||
                     (key == last && t.values[k] <= t.values[k - 1]);
            last = key;
        }
        cr_expect(wrong == 0, "%d wrong in %d x %d", wrong, size[0], size[1]);
        triplets_release(&t);
    }
}

Test(matrix_forms, a_tiny_file_cannot_ask_for_huge_right_sides)
{
    const char *banner = "%%MatrixMarket matrix coordinate real general";
    market_matrix b;
    write_file("f", formatted("%s\n100 1000000 1\n1 1 1\n", banner));
    cr_expect(matrix_market_read_dense("f", 100, &b) == VESTA_INVALID_ARGUMENT);
    EXPECT_CONTAINS(error_message(), "f:2: 1000000 right-hand sides with 1 entries");

    /* One of any length may be all zeros. */
    write_file("f", formatted("%s\n5000000 1 0\n", banner));
    ASSERT_OK(matrix_market_read_dense("f", 5000000, &b));
    cr_expect(b.entries == 5000000 && b.values[b.entries - 1] == 0);
    matrix_market_release(&b);
}

/* The collection has NAME_general.mtx beside NAME.mtx, with the symmetry written out. */
static int compare_with_general_twin(const char *path, market_matrix *matrix)
{
    market_matrix twin;
    if (matrix_market_read(replaced(path, ".mtx", "_general.mtx"), &twin) != VESTA_OK)
        return 0;
    cr_expect(twin.symmetric == matrix->symmetric, "%s", path);
    cr_expect(strcmp(shown(&twin), shown(matrix)) == 0, "%s differs from its twin", path);
    return 1;
}

Test(matrix_forms, public_files_are_read_unless_complex)
{
    glob_t found;
    cr_assert(glob(data_file("mtx_forms/*/*.*"), 0, NULL, &found) == 0);
    cr_assert(glob(data_file("mtx_forms/*/*/*.mtx"), GLOB_APPEND, NULL, &found) == 0);
    int twins = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        market_matrix matrix;
        const vesta_status status = matrix_market_read(path, &matrix);
        if (strstr(read_file(path, NULL), " complex ")) {
            cr_expect(status == VESTA_INVALID_ARGUMENT, "%s", path);
            EXPECT_CONTAINS(error_message(), ":1: the data is complex");
            continue;
        }
        ASSERT_OK(status);
        if (strstr(path, "nist_ex1"))
            cr_expect(strcmp(shown(&matrix), "1 0 0 6 0; 0 10.5 0 0 0; 0 0 0.015 0 0; "
                                             "0 250.5 0 -280 33.32; 0 0 0 0 12") == 0,
                      "%s", path);
        else if (strstr(path, "eye3"))
            cr_expect(strcmp(shown(&matrix), "1 0 0; 0 1 0; 0 0 1") == 0, "%s", path);
        else if (strstr(path, ".mtx"))
            twins += compare_with_general_twin(path, &matrix);
        matrix_market_release(&matrix);
    }
    cr_expect(twins >= 6);
    globfree(&found);
}
