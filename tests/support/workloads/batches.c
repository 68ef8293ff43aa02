/* A batch of one system, which makes every allocation and call that a larger one does. */
#include "harness.h"
#include "steps.h"

static vesta_status analyze_batch(workload_run *run)
{
    return vesta_batch_analyze(run->matrix, NULL, &run->batch);
}

static vesta_status set_batch_values(workload_run *run)
{
    return vesta_batch_set_values(run->batch, 1, run->workload->input.values, VESTA_MEMORY_HOST);
}

/* The matrix is wide, so without a damping it has to be examined, and is refused. */
static vesta_status refuse_batch(workload_run *run)
{
    const vesta_status status = vesta_batch_factor(run->batch, NULL);
    if (status == VESTA_NOT_POSITIVE_DEFINITE)
        return VESTA_OK;
    return status == VESTA_OK ? VESTA_INVALID_STATE : status;
}

static vesta_status factor_batch(workload_run *run)
{
    DECLARE(vesta_batch_damping, damping);
    damping.vectors = run->workload->damping.vector;
    damping.alphas = &run->workload->damping.alpha;
    return vesta_batch_factor(run->batch, &damping);
}

static vesta_status solve_batch(workload_run *run)
{
    return vesta_batch_solve(run->batch, run->workload->b, run->results, NULL);
}

static vesta_status multiply_batch(workload_run *run)
{
    return vesta_batch_multiply(run->batch, 2, run->workload->b,
                                run->results + run->workload->sample->columns, VESTA_MEMORY_HOST);
}

const workload_step BATCH_STEPS[] = {
    STEP(create_context),   STEP(create_matrix),  STEP(analyze_batch),
    STEP(set_batch_values), STEP(refuse_batch),   STEP(factor_batch),
    STEP(solve_batch),      STEP(multiply_batch), {NULL, NULL}};
