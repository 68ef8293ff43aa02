#include "cholesky.h"

#include "gpu/runtime/device.h"

static front_costs costs(const backend *owner)
{
    (void)owner;
    return (front_costs){.chain_front_seconds = 6e-6,
                         .chain_pivot_seconds = 2.5e-7,
                         .front_seconds = 2.5e-8,
                         .entry_seconds = 1.5e-11,
                         .flop_seconds = 5e-14};
}

const cholesky_operations cuda_cholesky = {cuda_dense_cholesky_create, cuda_sparse_cholesky_create,
                                           costs};
