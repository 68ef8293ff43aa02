/* cuSPARSE takes a view's arrays as they are. The emulator has no SpMV to try that with. */
#include "harness.h"
#include "oracle.h"
#include "parts.h"

#if defined(VESTA_HAVE_CUDA) && !defined(VESTA_EMULATED)
#include <cusparse.h>

#define CHECK_CUSPARSE(call) CHECK((call) == CUSPARSE_STATUS_SUCCESS)

static const double *multiply(vesta_context *context, vesta_crs_arrays crs, const double *x)
{
    const double one = 1;
    const cusparseIndexType_t index =
        crs.index_bits == 32 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
    double *y = device_copy(context, crs.rows, SCRATCH(double, crs.rows));
    void *handle = NULL;
    cusparseConstSpMatDescr_t a = NULL;
    cusparseConstDnVecDescr_t input = NULL;
    cusparseDnVecDescr_t output = NULL;
    CHECK_OK(vesta_context_vendor_handle(context, VESTA_VENDOR_CUSPARSE, &handle));
    CHECK_CUSPARSE(cusparseCreateConstCsr(&a, crs.rows, crs.columns, crs.entries, crs.row_starts,
                                          crs.column_indices, crs.values, index, index,
                                          CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    CHECK_CUSPARSE(cusparseCreateConstDnVec(&input, crs.columns,
                                            device_copy(context, crs.columns, x), CUDA_R_64F));
    CHECK_CUSPARSE(cusparseCreateDnVec(&output, crs.rows, y, CUDA_R_64F));
    size_t bytes = 0;
    CHECK_CUSPARSE(cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, input,
                                           &one, output, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT,
                                           &bytes));
    const int64_t count = (int64_t)(bytes / sizeof(double)) + 1;
    CHECK_CUSPARSE(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, input, &one,
                                output, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT,
                                device_copy(context, count, SCRATCH(double, count))));
    CHECK_CUSPARSE(cusparseDestroyDnVec(output));
    CHECK_CUSPARSE(cusparseDestroyDnVec(input));
    CHECK_CUSPARSE(cusparseDestroySpMat(a));
    return host_copy(context, crs.rows, y);
}

static void check_part(vesta_context *context, vesta_crs_arrays crs, const dense_part *a)
{
    const double *x = random_vector(a->columns);
    double *expected = SCRATCH(double, a->rows);
    for (int64_t k = 0; k < a->rows * a->columns; k++)
        expected[k / a->columns] += a->values[k] * x[k % a->columns];
    CHECK(relative_difference(a->rows, multiply(context, crs, x), expected) < 1e-13);
}

Test(views, work_with_cusparse_as_they_are)
{
    if (current_target() != TARGET_CARD)
        cr_skip_test("cuSPARSE needs the cuda back end");
    vesta_context *context = test_context();
    const sample *matrix = ragged_sample(200, 30);
    vesta_matrix *structure = matrix_without_values(context, matrix);
    DECLARE(vesta_crs_view_options, options);
    options.split_block = 12;
    for (options.index_bits = 32; options.index_bits <= 64; options.index_bits += 32) {
        vesta_crs_view *view = NULL;
        CHECK_OK(vesta_crs_view_create(structure, &options, &view));
        CHECK_OK(vesta_crs_view_set_values(view, matrix->values, VESTA_MEMORY_HOST));
        check_part(context, part_arrays(view, VESTA_PART_E), dense_copy(matrix, 0, 12));
        check_part(context, part_arrays(view, VESTA_PART_F), dense_copy(matrix, 12, 18));
        vesta_crs_view_destroy(view);
    }
    vesta_matrix_destroy(structure);
    finish_context(context);
}

#endif
