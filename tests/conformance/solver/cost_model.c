/* The cost model, on cards that the emulator pretends to be. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#ifdef VESTA_EMULATED
#include "runtime/context.h"

typedef struct card {
    int multiprocessors, single_to_double_ratio, shared_kib;
} card;

static const card h100 = {132, 2, 228};
static const card geforce = {128, 64, 100};
static const card jetson = {8, 32, 164};

static vesta_context *context_on(card fake)
{
    emulator_machine machine = emulator_get_machine();
    machine.multiprocessors = fake.multiprocessors;
    machine.single_to_double_ratio = fake.single_to_double_ratio;
    machine.shared_bytes_per_multiprocessor = (int64_t)fake.shared_kib << 10;
    emulator_set_machine(&machine);
    return test_context();
}

static cost_model costs_on(card fake)
{
    vesta_context *context = context_on(fake);
    const cost_model costs = context->device->costs;
    finish_context(context);
    return costs;
}

static bool same_costs(front_costs a, front_costs b)
{
    return a.chain_front_seconds == b.chain_front_seconds &&
           a.chain_pivot_seconds == b.chain_pivot_seconds && a.front_seconds == b.front_seconds &&
           a.entry_seconds == b.entry_seconds && a.flop_seconds == b.flop_seconds;
}

Test(cost_model, has_the_measured_times_on_an_h100_and_in_the_emulator)
{
    const card cards[] = {{emulator_get_machine().multiprocessors, 2, 228}, h100};
    for (int i = 0; i < LENGTH(cards); i++) {
        const cost_model costs = costs_on(cards[i]);
        CHECK(same_costs(costs.cholesky, (front_costs){6e-6, 2.5e-7, 2.5e-8, 1.5e-11, 5e-14}));
        CHECK(same_costs(costs.qr, (front_costs){5e-5, 6e-7, 1e-8, 2e-11, 4e-13}));
        CHECK(costs.term_seconds == 3e-10 && costs.value_seconds == 2e-11);
        CHECK(costs.term_flop_seconds == 6e-13 && costs.dense_flop_seconds == 2e-14);
        CHECK(costs.double_flop_rate == cards[i].multiprocessors * 1.9e11);
    }
}

Test(cost_model, scales_each_time_by_the_property_that_bounds_it)
{
    const cost_model full = costs_on(h100);
    const cost_model half = costs_on((card){66, 2, 228});
    CHECK(half.byte_rate == full.byte_rate / 2 && half.value_seconds == 2 * full.value_seconds);
    CHECK(half.cholesky.flop_seconds == 2 * full.cholesky.flop_seconds);
    CHECK(half.qr.entry_seconds == 2 * full.qr.entry_seconds);
    CHECK(half.cholesky.chain_front_seconds == full.cholesky.chain_front_seconds);

    const cost_model slow = costs_on((card){132, 64, 228});
    CHECK(slow.single_flop_rate == full.single_flop_rate);
    CHECK(slow.double_flop_rate == full.double_flop_rate / 32);
    CHECK(slow.dense_flop_seconds == 32 * full.dense_flop_seconds);
    CHECK(slow.cholesky.flop_seconds * slow.double_flop_rate > 0.99);
    CHECK(slow.term_flop_seconds * slow.double_flop_rate < 1.01);
    CHECK(slow.cholesky.entry_seconds == full.cholesky.entry_seconds);

    CHECK(same_costs(costs_on((card){132, 2, 164}).cholesky, full.cholesky));
    CHECK(costs_on((card){132, 2, 100}).cholesky.front_seconds == 3 * full.cholesky.front_seconds);
}

static vesta_solver_report analyze_on(card fake, const sample *matrix, vesta_method method)
{
    vesta_context *context = context_on(fake);
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS, solver_options(method, VESTA_PRECISION_DOUBLE));
    const vesta_solver_report report = fixture_report(&opened);
    fixture_close(&opened);
    finish_context(context);
    return report;
}

Test(cost_model, gives_a_small_slow_card_a_plan_with_fewer_zeros)
{
    const sample *grid = graph_sample(&(graph_recipe){"grid", GRAPH_GRID, 900, 30, {3, 3}, false});
    CHECK(analyze_on(jetson, grid, VESTA_METHOD_SPARSE_CHOLESKY).predicted_peak_bytes <
          analyze_on(h100, grid, VESTA_METHOD_SPARSE_CHOLESKY).predicted_peak_bytes);
}

Test(cost_model, gives_plans_that_solve_on_every_card)
{
    const sample *grid = graph_sample(&(graph_recipe){"grid", GRAPH_GRID, 64, 8, {2, 3}, false});
    const vesta_damping damping = random_damping(grid->columns);
    const oracle truth = oracle_make(grid, &damping, NULL);
    const card cards[] = {geforce, jetson};
    for (int i = 0; i < LENGTH(cards); i++) {
        vesta_context *context = context_on(cards[i]);
        check_method(context, &truth, &damping, FORM_BLOCKS,
                     solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE));
        check_method(context, &truth, &damping, FORM_BLOCKS,
                     solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_DOUBLE));
        finish_context(context);
    }
}
#endif
