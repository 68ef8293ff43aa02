/* Patterns whose best plan is known, and those at the edges of what a planner meets. */
#include "checks.h"
#include "patterns.h"

#include "base/sizes.h"

#include <criterion/criterion.h>
#include <math.h>

static arena memory;

static void release_memory(void)
{
    arena_release(&memory);
}

TestSuite(shapes, .fini = release_memory);

static block_pattern lower(sketch source)
{
    return pattern_from(source, VESTA_SYMMETRIC_LOWER, 0, &memory);
}

static front_plan checked_plan(const block_pattern *pattern, vesta_ordering ordering)
{
    const front_plan plan =
        plan_for(pattern, (plan_options){ordering, NULL, gpu_costs, 2}, &memory);
    check_structure(pattern, &plan);
    return plan;
}

Test(shapes, empty_and_single)
{
    for (vesta_ordering ordering = 0; ordering <= VESTA_ORDERING_NATURAL; ordering++) {
        for (int32_t size = 0; size <= 1; size++) {
            const block_pattern pattern = lower(sketch_grid(size, 1, 1, 1, 1));
            const front_plan plan = checked_plan(&pattern, ordering);
            cr_assert(plan.front_count == size && plan.levels == size);
            cr_assert(plan.nonzeros == size && plan.factor_entries == size && plan.flops == size);
        }
    }
}

Test(shapes, a_diagonal_shares_fronts)
{
    const block_pattern pattern = lower(sketch_empty(100000, 1));
    for (vesta_ordering ordering = 0; ordering <= VESTA_ORDERING_NATURAL; ordering++) {
        const front_plan plan = checked_plan(&pattern, ordering);
        cr_assert(plan.nonzeros == pattern.columns && plan.levels == 1);
        cr_assert_lt(plan.front_count, pattern.columns / 16);
    }
}

Test(shapes, an_arrow_has_its_dense_row_last)
{
    sketch arrow = sketch_empty(50000, 1);
    for (int32_t block = 0; block < arrow.blocks; block++)
        sketch_join(&arrow, 0, block);
    const block_pattern pattern = lower(arrow);
    for (vesta_ordering ordering = 0; ordering < VESTA_ORDERING_NATURAL; ordering++) {
        const front_plan plan = checked_plan(&pattern, ordering);
        cr_assert(plan.order[plan.columns - 1] == 0 && plan.nonzeros == 2 * plan.columns - 1);
        cr_assert(plan.levels <= 5 && plan.front_count < pattern.columns / 8);
    }
}

Test(shapes, a_forest_is_shallow_and_nearly_free_of_fill)
{
    sketch forest = sketch_empty(30000, 1);
    uint64_t state = 1;
    for (int32_t block = 0; block < forest.blocks; block++)
        if (block % 3000 > 0)
            sketch_join(&forest, block, block - 1 - draw(&state, block % 3000));
    const block_pattern pattern = lower(forest);
    const int64_t entries = (int64_t)pattern.cells + pattern.columns;
    cr_assert_eq(checked_plan(&pattern, VESTA_ORDERING_MINIMUM_DEGREE).nonzeros, entries);
    const front_plan plan = checked_plan(&pattern, VESTA_ORDERING_AUTO);
    cr_assert(plan.nonzeros < 2 * entries && plan.levels <= 12);
}

Test(shapes, a_chain_of_a_million_poses_is_shallow)
{
    const block_pattern pattern = lower(sketch_grid(1000000, 1, 1, 1, 3));
    const front_plan plan = checked_plan(&pattern, VESTA_ORDERING_AUTO);
    cr_assert(plan.ordering == VESTA_ORDERING_NESTED_DISSECTION && plan.levels <= 20);
    cr_assert_leq(plan.nonzeros, (6 + 2 * 9) * (int64_t)pattern.row_blocks);
}

Test(shapes, a_deep_tree_needs_no_deep_stack)
{
    const block_pattern pattern = lower(sketch_grid(300000, 1, 1, 1, 1));
    const plan_options options = {.ordering = VESTA_ORDERING_NATURAL, .costs.flop_seconds = 1};
    const front_plan plan = plan_for(&pattern, options, &memory);
    check_structure(&pattern, &plan);
    cr_assert_geq(plan.levels, pattern.columns - 1);
}

Test(shapes, a_dense_matrix_is_one_front)
{
    const block_pattern pattern = lower(sketch_grid(1, 1, 1, 100, 9));
    const front_plan plan = checked_plan(&pattern, VESTA_ORDERING_AUTO);
    cr_assert(plan.front_count == 1 && plan.nonzeros == 900 * 901 / 2);
}

Test(shapes, points_go_before_cameras)
{
    const int32_t cameras = 30;
    sketch scene = sketch_empty(cameras + 3000, 3);
    uint64_t state = 1;
    for (int32_t point = cameras; point < scene.blocks; point++)
        for (int32_t views = 2 + draw(&state, 4); views > 0; views--)
            sketch_join(&scene, point, draw(&state, cameras));
    const block_pattern pattern = lower(scene);
    const int64_t with_dense_cameras = 9 * pattern.cells + 6 * 3000 + 90 * 91 / 2;
    for (vesta_ordering ordering = 0; ordering < VESTA_ORDERING_NATURAL; ordering++)
        cr_assert_leq(checked_plan(&pattern, ordering).nonzeros, with_dense_cameras);
}

Test(shapes, scalar_input_gets_the_plan_of_its_blocks)
{
    const block_pattern blocks = lower(sketch_grid(12, 11, 10, 1, 3));
    const block_pattern scalars = lower(sketch_grid(12, 11, 10, 3, 1));
    const front_plan of_blocks = checked_plan(&blocks, VESTA_ORDERING_AUTO);
    const front_plan of_scalars = checked_plan(&scalars, VESTA_ORDERING_AUTO);
    cr_assert(same_fronts(&of_blocks, &of_scalars));
}

Test(shapes, dissection_beats_minimum_degree_on_a_cube)
{
    const block_pattern pattern = lower(sketch_grid(24, 24, 24, 1, 1));
    const front_plan dissected = checked_plan(&pattern, VESTA_ORDERING_NESTED_DISSECTION);
    const front_plan by_degree = checked_plan(&pattern, VESTA_ORDERING_MINIMUM_DEGREE);
    const front_plan chosen = checked_plan(&pattern, VESTA_ORDERING_AUTO);
    cr_assert_lt(dissected.flops, 0.6 * by_degree.flops);
    cr_assert(same_plan(&pattern, &chosen, &dissected));
}

Test(shapes, a_mesh_is_dissected_well_however_it_is_numbered)
{
    const int32_t side = 200;
    const block_pattern in_rows = lower(sketch_triangles(side, false));
    const block_pattern shuffled = lower(sketch_triangles(side, true));
    const front_plan first = checked_plan(&in_rows, VESTA_ORDERING_NESTED_DISSECTION);
    const front_plan second = checked_plan(&shuffled, VESTA_ORDERING_NESTED_DISSECTION);
    cr_assert_lt((double)second.nonzeros, 3.7 * side * side * log2(side));
    cr_assert_lt(fabs((double)second.nonzeros / (double)first.nonzeros - 1), 0.05);
}

/* Where zeros are all that costs, the rows traced for each front must be those counted for L. */
Test(shapes, counts_and_boundaries_agree_across_slices)
{
    const block_pattern patterns[] = {lower(sketch_triangles(120, true)),
                                      lower(sketch_grid(17, 18, 19, 1, 2)),
                                      lower(sketch_grid(9000, 3, 1, 1, 1))};
    for (const block_pattern *pattern = patterns; pattern < patterns + COUNT_OF(patterns);
         pattern++) {
        for (vesta_ordering ordering = VESTA_ORDERING_NESTED_DISSECTION;
             ordering <= VESTA_ORDERING_MINIMUM_DEGREE; ordering++) {
            const plan_options options = {ordering, .costs.flop_seconds = 1, .threads = 2};
            const front_plan plan = plan_for(pattern, options, &memory);
            check_structure(pattern, &plan);
            cr_assert_lt(fabs(plan.predicted_seconds / plan.flops - 1), 1e-12);
        }
    }
}

Test(shapes, the_costs_choose_the_ordering)
{
    const block_pattern pattern = lower(sketch_grid(2000, 1, 1, 1, 6));
    const plan_options only_work = {.costs.flop_seconds = 1e-9};
    const front_plan plan = plan_for(&pattern, only_work, &memory);
    cr_assert_eq(plan.ordering, VESTA_ORDERING_MINIMUM_DEGREE);
    cr_assert_lt(fabs(plan.predicted_seconds / (1e-9 * plan.flops) - 1), 1e-9);
    cr_assert_eq(checked_plan(&pattern, VESTA_ORDERING_AUTO).ordering,
                 VESTA_ORDERING_NESTED_DISSECTION);
}

Test(shapes, padding_stays_within_the_memory_budget)
{
    const block_pattern pattern = lower(sketch_grid(600, 600, 1, 1, 1));
    const front_plan plan = checked_plan(&pattern, VESTA_ORDERING_AUTO);
    int64_t leaf_updates = 0;
    for (const front *self = plan.fronts; self < plan.fronts + plan.front_count; self++) {
        const int64_t boundary = self->rows - self->pivots;
        leaf_updates += self->level == 0 ? boundary * (boundary + 1) / 2 : 0;
    }
    cr_assert_lt((double)(plan.factor_entries + 2 * leaf_updates), 2.3 * (double)plan.nonzeros);
    cr_assert_lt(plan.front_count, pattern.columns / 8);
}
