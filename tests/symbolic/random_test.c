/* Plans for seeded random patterns, against a dense symbolic elimination. */
#include "checks.h"
#include "patterns.h"

#include <criterion/criterion.h>

enum {
    SEEDS = 150,
    MOST_BLOCKS = 400
};

/* Fills `groups` with `kinds` different values, or with one for each block if `kinds` is zero. */
static void draw_groups(uint64_t *state, int32_t blocks, int32_t kinds, int32_t *groups)
{
    static const int32_t values[] = {INT32_MAX, INT32_MIN, 7, -1};
    for (int32_t block = 0; block < blocks; block++)
        groups[block] = kinds > 0 ? values[draw(state, kinds)]
                                  : (draw(state, 2000) - 1000) * MOST_BLOCKS + block;
}

static void check_random_patterns(bool grouped)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        arena memory = {0};
        uint64_t state = seed;
        const int32_t blocks = 1 + draw(&state, seed % 3 == 0 ? 20 : MOST_BLOCKS);
        const vesta_symmetry triangle = seed % 2 ? VESTA_SYMMETRIC_LOWER : VESTA_SYMMETRIC_UPPER;
        const block_pattern pattern =
            pattern_from(sketch_random(seed, blocks), triangle, seed, &memory);
        int32_t groups[MOST_BLOCKS];
        draw_groups(&state, blocks, draw(&state, 5), groups);
        for (vesta_ordering ordering = 0; ordering <= VESTA_ORDERING_NATURAL; ordering++) {
            const plan_options options = {ordering, grouped ? groups : NULL,
                                          draw(&state, 2) ? gpu_costs : cpu_costs, 1};
            const front_plan plan = plan_for(&pattern, options, &memory);
            cr_assert(ordering == VESTA_ORDERING_AUTO || plan.ordering == ordering);
            check_structure(&pattern, &plan);
            check_against_elimination(&pattern, options.groups, &plan);
        }
        arena_release(&memory);
    }
}

Test(random_patterns, plans_hold_exactly_the_fill)
{
    check_random_patterns(false);
}

Test(random_patterns, no_column_updates_a_lower_group)
{
    check_random_patterns(true);
}

Test(random_patterns, natural_order_is_kept_in_effect)
{
    int32_t natural[MOST_BLOCKS];
    for (int32_t block = 0; block < MOST_BLOCKS; block++)
        natural[block] = block;
    for (uint64_t seed = 1; seed <= SEEDS / 4; seed++) {
        arena memory = {0};
        const block_pattern pattern =
            pattern_from(sketch_random(seed, MOST_BLOCKS / 4), VESTA_SYMMETRIC_LOWER, 0, &memory);
        const front_plan plan =
            plan_for(&pattern, (plan_options){VESTA_ORDERING_NATURAL, NULL, gpu_costs, 1}, &memory);
        check_against_elimination(&pattern, natural, &plan);
        arena_release(&memory);
    }
}

Test(random_patterns, triangle_and_cell_order_do_not_change_the_fronts)
{
    for (uint64_t seed = 1; seed <= SEEDS / 4; seed++) {
        arena memory = {0};
        const plan_options options = {.costs = gpu_costs};
        const block_pattern lower =
            pattern_from(sketch_random(seed, MOST_BLOCKS), VESTA_SYMMETRIC_LOWER, 0, &memory);
        const block_pattern upper =
            pattern_from(sketch_random(seed, MOST_BLOCKS), VESTA_SYMMETRIC_UPPER, seed, &memory);
        const front_plan first = plan_for(&lower, options, &memory);
        const front_plan second = plan_for(&upper, options, &memory);
        cr_assert(same_fronts(&first, &second), "seed %d", (int)seed);
        arena_release(&memory);
    }
}
