/* Every allocation and every CUDA call may fail, on the CPU back end and on the emulator. */
#include "harness.h"
#include "shapes.h"
#include "sweep.h"
#include "workload_steps.h"

/* Many solves in one call are slow on the emulator. One method stands for all in refining. */
static bool is_left_out(const workload *work)
{
    const bool refines =
        work->options.precision >= VESTA_PRECISION_MIXED && work->steps == SOLVER_STEPS;
    return thoroughness() == 1 && (work->steps == CONDITION_STEPS ||
                                   (refines && work->options.method != VESTA_METHOD_SPARSE_SCHUR));
}

static void sweep_on_emulator(const workload *list)
{
    FOR_EACH_WORKLOAD (work, list)
        for (fault kind = 0; kind < FAULTS && !is_left_out(work); kind++)
            sweep(work, sweep_options(VESTA_BACKEND_CUDA, 1), kind);
}

Test(faults, of_every_allocation_on_the_cpu)
{
    FOR_EACH_WORKLOAD (work, every_workload(1, 3))
        sweep(work, sweep_options(VESTA_BACKEND_CPU, 1), FAULT_HOST);
}

/* Large enough to be dissected, and for the two orderings to run side by side. */
Test(faults, of_every_allocation_of_the_orderings)
{
    const graph_recipe grid = {"grid", GRAPH_GRID, 16 * 16, 16, .size = {1, 1}};
    const sample *matrix = sample_symmetric(graph_sample(&grid), VESTA_SYMMETRIC_LOWER);
    vesta_solver_options options =
        method_options(&(method_case){VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE});
    int32_t *groups = SCRATCH(int32_t, grid.poses);
    groups[0] = 1;
    options.elimination_groups = groups;
    sweep(add_solver_workload(NULL, matrix, FORM_BLOCKS, options),
          sweep_options(VESTA_BACKEND_CPU, 2), FAULT_HOST);
}

Test(faults, of_every_allocation_and_call_of_each_method)
{
    sweep_on_emulator(add_solver_workloads(NULL, 1, thoroughness() > 1 ? 3 : 1));
}

/* These take routes of their own: CholeskyQR2, and a factor of the transpose. */
Test(faults, of_every_allocation_and_call_of_tall_and_wide_qr)
{
    vesta_solver_options options =
        method_options(&(method_case){VESTA_METHOD_DENSE_QR, VESTA_PRECISION_DOUBLE});
    workload *list = add_solver_workload(NULL, dense_sample(1030, 2), FORM_DENSE_ROWS, options);
    list = add_solver_workload(list, dense_sample(3, 5), FORM_DENSE_ROWS, options);
    options.method = VESTA_METHOD_SPARSE_QR;
    list = add_solver_workload(list, dense_sample(3, 5), FORM_BLOCKS, options);
    for (workload *work = list; work; work = work->next)
        vesta_damping_init(&work->damping, sizeof work->damping);
    sweep_on_emulator(list);
}

Test(faults, of_every_allocation_and_call_of_deficient_qr)
{
    sweep_on_emulator(add_deficient_workloads(NULL, NULL));
}

Test(faults, of_every_allocation_and_call_of_fallbacks)
{
    sweep_on_emulator(add_fallback_workloads(NULL));
}

Test(faults, of_every_allocation_and_call_of_lm)
{
    sweep_on_emulator(add_minimize_workloads(NULL, 1, thoroughness() > 1));
}

Test(faults, of_every_allocation_and_call_of_the_other_objects)
{
    const workload *list = add_other_workloads(NULL, 1);
    sweep_on_emulator(list);
    emulator_machine machine = emulator_get_machine();
    machine.has_memory_pools = false;
    emulator_set_machine(&machine);
    sweep(list, sweep_options(VESTA_BACKEND_CUDA, 1), FAULT_CALL);
}
