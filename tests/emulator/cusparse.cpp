#include <cusparse.h>

#include "vendor.h"

using namespace emulator;

struct cusparseContext : VendorHandle {
};

namespace
{
constexpr Library<cusparseStatus_t> sparse = {
    CUSPARSE_STATUS_SUCCESS, CUSPARSE_STATUS_NOT_INITIALIZED, CUSPARSE_STATUS_EXECUTION_FAILED};
} // namespace

cusparseStatus_t cusparseCreate(cusparseHandle_t *handle)
{
    return sparse.create(handle);
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle)
{
    return sparse.destroy(handle);
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream)
{
    return sparse.set_stream(handle, stream);
}
