#include "views_cusparse.h"

#include <cusparse.h>

#define REQUIRE_CUSPARSE(function, ...)                                                            \
    (function(__VA_ARGS__) == CUSPARSE_STATUS_SUCCESS ? (void)0 : fail(#function " failed"))

static const double ONE = 1;

typedef struct spmv {
    cusparseHandle_t handle;
    cusparseOperation_t operation;
    cusparseSpMVAlg_t algorithm;
    cusparseConstSpMatDescr_t a;
    cusparseConstDnVecDescr_t x;
    cusparseDnVecDescr_t y;
    void *workspace;
} spmv;

/* The descriptors name the vectors already. */
static void multiply(void *user, bool transposed, const double *x, double *y)
{
    (void)transposed, (void)x, (void)y;
    const spmv *self = user;
    REQUIRE_CUSPARSE(cusparseSpMV, self->handle, self->operation, &ONE, self->a, self->x, &ONE,
                     self->y, CUDA_R_64F, self->algorithm, self->workspace);
}

/* `self` comes with its handle, operation and algorithm. */
static void measure(const linear_map *map, const char *method, bool transposed,
                    const vesta_crs_arrays *crs, spmv self)
{
    const known_product *known = &map->products[transposed];
    const cusparseIndexType_t index =
        crs->index_bits == 32 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
    REQUIRE_CUSPARSE(cusparseCreateConstCsr, &self.a, crs->rows, crs->columns, crs->entries,
                     crs->row_starts, crs->column_indices, crs->values, index, index,
                     CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
    REQUIRE_CUSPARSE(cusparseCreateConstDnVec, &self.x, known->inputs, known->x, CUDA_R_64F);
    REQUIRE_CUSPARSE(cusparseCreateDnVec, &self.y, known->outputs, known->y, CUDA_R_64F);
    size_t bytes = 0;
    REQUIRE_CUSPARSE(cusparseSpMV_bufferSize, self.handle, self.operation, &ONE, self.a, self.x,
                     &ONE, self.y, CUDA_R_64F, self.algorithm, &bytes);
    vesta_device_buffer *workspace = device_array(map->context, (int64_t)bytes, NULL);
    self.workspace = vesta_device_buffer_data(workspace);
#if CUSPARSE_VERSION >= 12300
    const cusparseStatus_t prepared =
        cusparseSpMV_preprocess(self.handle, self.operation, &ONE, self.a, self.x, &ONE, self.y,
                                CUDA_R_64F, self.algorithm, self.workspace);
    if (prepared != CUSPARSE_STATUS_SUCCESS && prepared != CUSPARSE_STATUS_NOT_SUPPORTED)
        fail("cusparseSpMV_preprocess failed");
#endif
    measure_product(map, "cusparse", method, transposed, multiply, &self);
    REQUIRE_CUSPARSE(cusparseDestroyDnVec, self.y);
    REQUIRE_CUSPARSE(cusparseDestroyDnVec, self.x);
    REQUIRE_CUSPARSE(cusparseDestroySpMat, self.a);
    vesta_device_buffer_destroy(workspace);
}

/* cuSPARSE's only repeatable A' x. Making the copy, which every new Jacobian needs, is not timed.
 */
static void measure_on_transposed_copy(const linear_map *map, cusparseHandle_t handle,
                                       const vesta_crs_arrays *crs)
{
    vesta_device_buffer *arrays[] = {
        device_array(map->context, crs->entries * (int64_t)sizeof(double), NULL),
        device_array(map->context, (crs->columns + 1) * (int64_t)sizeof(int), NULL),
        device_array(map->context, crs->entries * (int64_t)sizeof(int), NULL), NULL};
    double *values = vesta_device_buffer_data(arrays[0]);
    int *starts = vesta_device_buffer_data(arrays[1]);
    int *indices = vesta_device_buffer_data(arrays[2]);
#define TRANSPOSITION                                                                              \
    handle, (int)crs->rows, (int)crs->columns, (int)crs->entries, crs->values, crs->row_starts,    \
        crs->column_indices, values, starts, indices, CUDA_R_64F, CUSPARSE_ACTION_NUMERIC,         \
        CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1
    size_t bytes = 0;
    REQUIRE_CUSPARSE(cusparseCsr2cscEx2_bufferSize, TRANSPOSITION, &bytes);
    arrays[3] = device_array(map->context, (int64_t)bytes, NULL);
    REQUIRE_CUSPARSE(cusparseCsr2cscEx2, TRANSPOSITION, vesta_device_buffer_data(arrays[3]));
    const vesta_crs_arrays copy = {.rows = crs->columns,
                                   .columns = crs->rows,
                                   .entries = crs->entries,
                                   .row_starts = starts,
                                   .column_indices = indices,
                                   .values = values,
                                   .index_bits = 32};
    measure(map, "CSR of A', ALG1", true, &copy,
            (spmv){handle, .algorithm = CUSPARSE_SPMV_CSR_ALG1});
    measure(map, "CSR of A', ALG2", true, &copy,
            (spmv){handle, .algorithm = CUSPARSE_SPMV_CSR_ALG2});
    for (int i = 0; i < 4; i++)
        vesta_device_buffer_destroy(arrays[i]);
}

void measure_cusparse(const linear_map *map, const vesta_crs_arrays *crs)
{
    void *handle = NULL;
    require(vesta_context_vendor_handle(map->context, VESTA_VENDOR_CUSPARSE, &handle));
    for (int transposed = 0; transposed < 2; transposed++) {
        const cusparseOperation_t operation =
            transposed ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE;
        measure(map, "CSR, ALG1", transposed, crs,
                (spmv){handle, operation, .algorithm = CUSPARSE_SPMV_CSR_ALG1});
        measure(map, "CSR, ALG2", transposed, crs,
                (spmv){handle, operation, .algorithm = CUSPARSE_SPMV_CSR_ALG2});
    }
    if (crs->index_bits == 32)
        measure_on_transposed_copy(map, handle, crs);
}
