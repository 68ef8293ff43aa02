#include "runner.cuh"

static vesta_status launch_kind(backend * /*self*/, const vesta_residual_kind *kind,
                                const vesta_residual_batch *batch)
{
    return cuda_check(static_cast<cudaError_t>(kind->evaluate_on_device(batch)),
                      "a kind's evaluate_on_device");
}

const model_operations cuda_models = model_operations_of<cuda_runner>(launch_kind, &cuda_bundles);
