/* The parts of nested dissection: its levels, and the separators that it finds in them. */
#include "patterns.h"

#include "symbolic/graph/pattern_graph.h"
#include "symbolic/ordering/separator.h"

#include <criterion/criterion.h>

static arena memory;

static void release_memory(void)
{
    arena_release(&memory);
}

TestSuite(separators, .fini = release_memory);

static coarse_graph graph_of(sketch source)
{
    const block_pattern pattern = pattern_from(source, VESTA_SYMMETRIC_LOWER, 0, &memory);
    coarse_graph result = {0};
    cr_assert_eq(graph_from_pattern(&pattern, 1, &memory, &result.graph), VESTA_OK);
    return result;
}

static int count_edges(const graph *self, int32_t from, int32_t to)
{
    int count = 0;
    for (int64_t edge = self->starts[from]; edge < self->starts[from + 1]; edge++)
        count += self->neighbors[edge] == to;
    return count;
}

/* Each level is a graph of the same weight, whose separators are those of the level below too. */
static void check_levels(const coarse_graph *fine)
{
    for (; fine; fine = fine->coarser) {
        const graph *own = &fine->graph;
        const coarse_graph *coarse = fine->coarser;
        int64_t faults = coarse && graph_weight(&coarse->graph) != graph_weight(own);
        for (int32_t vertex = 0; vertex < own->vertices; vertex++) {
            for (int64_t edge = own->starts[vertex]; edge < own->starts[vertex + 1]; edge++) {
                const int32_t other = own->neighbors[edge];
                faults += other == vertex || count_edges(own, other, vertex) != 1;
                if (coarse && coarse->of_finer[vertex] != coarse->of_finer[other])
                    faults += count_edges(&coarse->graph, coarse->of_finer[vertex],
                                          coarse->of_finer[other]) != 1;
            }
        }
        cr_assert_eq(faults, 0);
    }
}

static bisection checked_cut(coarse_graph *whole, bool thorough)
{
    const graph *fine = &whole->graph;
    bisection cut;
    int64_t weights[SIDE_COUNT] = {0};
    int64_t crossings = 0;
    cr_assert_eq(
        find_separator(whole, (search_options){.seed = 1, .thorough = thorough}, &memory, &cut),
        VESTA_OK);
    for (int32_t vertex = 0; vertex < fine->vertices; vertex++) {
        weights[cut.sides[vertex]] += fine->weights[vertex];
        for (int64_t edge = fine->starts[vertex]; edge < fine->starts[vertex + 1]; edge++)
            crossings += cut.sides[vertex] == LEFT && cut.sides[fine->neighbors[edge]] == RIGHT;
    }
    cr_assert(crossings == 0 && memcmp(weights, cut.weights, sizeof weights) == 0);
    check_levels(whole);
    return cut;
}

static coarse_graph left_side(const coarse_graph *whole, const bisection *cut)
{
    int32_t *members = NULL;
    int32_t *places = NULL;
    int32_t count = 0;
    cr_assert_eq(ARENA_ARRAY(&memory, members, whole->graph.vertices), VESTA_OK);
    cr_assert_eq(ARENA_ARRAY(&memory, places, whole->graph.vertices), VESTA_OK);
    for (int32_t vertex = 0; vertex < whole->graph.vertices; vertex++) {
        members[count] = vertex;
        places[vertex] = cut->sides[vertex] == LEFT ? count++ : -1;
    }
    coarse_graph left = {0};
    cr_assert_eq(graph_induce(&whole->graph, members, count, places, &memory, &left.graph),
                 VESTA_OK);
    cr_assert_eq(hierarchy_inherit(whole, members, &memory, &left), VESTA_OK);
    return left;
}

Test(separators, random_graphs_are_separated)
{
    for (uint64_t seed = 1; seed <= 24; seed++) {
        coarse_graph whole = graph_of(sketch_random(seed, 60 * (int32_t)seed));
        checked_cut(&whole, seed % 5 == 0);
    }
}

/* Numbered in rows, it is matched in slices. Shuffled, no slice holds a vertex's neighbors. */
Test(separators, a_square_is_cut_across_and_its_side_inherits_the_levels)
{
    const int32_t side = 160;
    for (int shuffled = 0; shuffled <= 1; shuffled++) {
        coarse_graph whole = graph_of(sketch_triangles(side, shuffled));
        const bisection cut = checked_cut(&whole, true);
        cr_assert(cut.weights[SEPARATOR] <= side + side / 10 &&
                  cut.weights[LEFT] > side * side / 4);
        cr_assert_lt(whole.coarser->graph.vertices, 0.56 * side * side);

        coarse_graph left = left_side(&whole, &cut);
        cr_assert_lt(hierarchy_last(&left)->graph.vertices, left.graph.vertices / 16);
        checked_cut(&left, false);
    }
}

Test(separators, a_few_lone_vertices_do_not_pass_for_a_side)
{
    sketch square = sketch_triangles(30, false);
    square.blocks += 3;
    coarse_graph whole = graph_of(square);
    const bisection cut = checked_cut(&whole, false);
    cr_assert(cut.weights[LEFT] > 200 && cut.weights[RIGHT] > 200);
}

Test(separators, components_need_no_separator)
{
    sketch paths = sketch_empty(4000, 1);
    for (int32_t block = 4; block < paths.blocks; block++)
        sketch_join(&paths, block, block - 4);
    coarse_graph whole = graph_of(paths);
    const bisection cut = checked_cut(&whole, false);
    cr_assert(cut.weights[LEFT] == 2000 && cut.weights[RIGHT] == 2000);
}

/* Its separator is so large that most coarse edges of a side would be left over from the rest. */
Test(separators, the_side_of_an_expander_inherits_no_levels)
{
    sketch expander = sketch_empty(3000, 1);
    uint64_t state = 1;
    for (int32_t end = 0; end < 4 * expander.blocks; end++)
        sketch_join(&expander, end / 4, draw(&state, expander.blocks));
    coarse_graph whole = graph_of(expander);
    const bisection cut = checked_cut(&whole, false);
    cr_assert(whole.coarser && !left_side(&whole, &cut).coarser);
}
