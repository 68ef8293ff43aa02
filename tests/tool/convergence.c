/* `vesta optimize` ends at the minimum in any coordinates, and says so when it does not. */
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"
#include "formulas/models/poses.h"
#include "process.h"
#include "samples.h"

SCRATCH_SUITE(convergence);

static const double map_origin[3] = {5e5, 5e6, 100};

/* Also checks that the file "out" has that cost. */
static double converged_cost(const char *arguments)
{
    const outcome run = run_json(0, formatted("optimize %s -o out", arguments));
    cr_expect_str_empty(run.errors, "%s: %s", arguments, run.errors);
    const double cost = number_in(run.report, "final_cost");
    const outcome again = run_json(0, "optimize out --iterations 0 -o copy");
    EXPECT_CLOSE(number_in(again.report, "initial_cost"), cost, 1e-7 * cost);
    cr_expect(strcmp(read_file("out", NULL), read_file("copy", NULL)) == 0);
    return cost;
}

Test(convergence, the_iteration_limit_is_a_warning)
{
    g2o_graph graph = sample_graph(2, 12, 0.1);
    ASSERT_OK(g2o_write("f", &graph));
    g2o_release(&graph);
    EXPECT_CONTAINS(run_json(0, "optimize f --quiet --iterations 1").errors,
                    "warning: not converged at the iteration limit");
    cr_expect_str_empty(run_json(0, "optimize f --iterations 0").errors);
}

Test(convergence, a_stiff_edge_does_not_hold_its_ends_back)
{
    write_file("f", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 5 0 0\nVERTEX_SE2 2 6 0 0\n"
                    "EDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\nEDGE_SE2 1 2 1 0 0 1e12 0 0 1e12 0 1e12\n");
    cr_expect(converged_cost("f --init file") < 1e-15);
    /* In map coordinates, and the stiff pair must turn. */
    write_file("f", "VERTEX_SE2 0 5e5 5e6 0\nVERTEX_SE2 1 500005 5000001 1\n"
                    "VERTEX_SE2 2 500006 5000002 0.7\nEDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\n"
                    "EDGE_SE2 1 2 1 0 0 1e12 0 0 1e12 0 1e12\n");
    cr_expect(converged_cost("f --init file") < 1e-5);
    cr_expect(converged_cost("f") < 1e-5);
}

/* Multiplies every length by `unit`, after a move to map coordinates. */
static void map_graph(g2o_graph *graph, double unit)
{
    const int64_t size = g2o_pose_size(graph);
    const int n = g2o_step_size(graph);
    for (int64_t v = 0; v < graph->vertices; v++)
        for (int k = 0; k < graph->dimension; k++)
            graph->poses[size * v + k] = unit * (graph->poses[size * v + k] + map_origin[k]);
    double *entry = graph->information;
    for (int64_t e = 0; e < graph->edges; e++)
        for (int i = 0; i < n; i++) {
            graph->measurements[size * e + i] *= i < graph->dimension ? unit : 1;
            for (int j = i; j < n; j++)
                *entry++ /= pow(unit, (i < graph->dimension) + (j < graph->dimension));
        }
}

Test(convergence, a_graph_has_one_minimum_in_any_coordinates)
{
    static const double units[] = {1, 1e-15, 1e15};
    for (int32_t dimension = 2; dimension <= 3; dimension++) {
        g2o_graph graph = sample_graph(dimension, 12, 0.05);
        ASSERT_OK(g2o_write("f", &graph));
        const double cost = converged_cost("f");
        g2o_release(&graph);
        for (size_t i = 0; i < COUNT(units); i++) {
            graph = sample_graph(dimension, 12, 0.05);
            map_graph(&graph, units[i]);
            graph.fixed[5] = 1;
            ASSERT_OK(g2o_write("f", &graph));
            EXPECT_CLOSE(converged_cost("f"), cost, 1e-5 * cost);
            g2o_graph result;
            ASSERT_OK(g2o_read("out", &result));
            for (int64_t k = 5L * g2o_pose_size(&graph); k < 6L * g2o_pose_size(&graph); k++)
                cr_expect(result.poses[k] == graph.poses[k]);
            g2o_release(&result);
            g2o_release(&graph);
        }
    }
}

/* Moves the cameras and points whose numbers have this parity, and multiplies their lengths. */
static void map_bundle(bal_problem *bundle, int64_t parity, double distance, double unit)
{
    double *points = bal_points(bundle);
    for (int64_t i = parity; i < bundle->points; i += 2)
        for (int k = 0; k < 3; k++)
            points[3 * i + k] = unit * (points[3 * i + k] + distance * map_origin[k]);
    for (int64_t i = parity; i < bundle->cameras; i += 2) {
        double *camera = bundle->parameters + BAL_CAMERA_SIZE * i;
        double rotation[4], turned[3];
        quaternion_of_vector(camera, rotation);
        quaternion_rotate(rotation, map_origin, turned);
        for (int64_t k = 0; k < 3; k++)
            camera[3 + k] = unit * (camera[3 + k] - distance * turned[k]);
    }
}

/* The even cameras see the even points, and the odd ones the odd. */
static bal_problem two_scenes(void)
{
    bal_problem bundle = sample_bundle(6, 30, 1);
    const int64_t count = bundle.observations;
    bundle.observations = 0;
    for (int64_t i = 0; i < count; i++)
        if (bundle.camera_of[i] % 2 == bundle.point_of[i] % 2) {
            const int64_t kept = bundle.observations++;
            bundle.camera_of[kept] = bundle.camera_of[i];
            bundle.point_of[kept] = bundle.point_of[i];
            memmove(bundle.pixels + 2 * kept, bundle.pixels + 2 * i, 2 * sizeof(double));
        }
    return bundle;
}

Test(convergence, scenes_far_apart_have_the_minimum_that_they_have_together)
{
    static const double units[] = {1, 1e-12};
    bal_problem bundle = two_scenes();
    ASSERT_OK(bal_write("f", &bundle));
    const double cost = converged_cost("f");
    bal_release(&bundle);
    for (size_t i = 0; i < COUNT(units); i++) {
        bundle = two_scenes();
        map_bundle(&bundle, 0, 1, units[i]);
        map_bundle(&bundle, 1, -2, 1 / units[i]);
        ASSERT_OK(bal_write("f", &bundle));
        EXPECT_CLOSE(converged_cost("f"), cost, 1e-5 * cost);
        bal_release(&bundle);
    }
}

enum {
    TOWN = 21 /* The crossings along each side of a walk's street grid. */
};

/* A walk that closes a loop wherever it has been before. It has no vertices, so starts chained. */
static void write_walk(const char *path, int poses, unsigned short seed[3])
{
    int last_visit[TOWN][TOWN] = {{0}};
    double complex headings[TOWN][TOWN] = {{0}};
    double complex place = (1 + I) * (TOWN - 1) / 2;
    double complex heading = 1;
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (int k = 1; k < poses; k++) {
        double complex turn = 0;
        double complex next = -1;
        while (fmin(creal(next), cimag(next)) < 0 || fmax(creal(next), cimag(next)) >= TOWN) {
            const double choice = erand48(seed);
            turn = choice < 0.7 ? 1 : choice < 0.85 ? I : -I;
            next = place + heading * turn;
        }
        place = next;
        heading *= turn;
        const int x = (int)creal(place);
        const int y = (int)cimag(place);
        for (int closes = 0; closes <= (last_visit[x][y] > 0); closes++) {
            const double complex move = closes ? 0 : turn;
            (void)fprintf(
                file, "EDGE_SE2 %d %d %.6f %.6f %.6f 1200 0 0 1200 0 30000\n",
                closes ? last_visit[x][y] : k - 1, k, creal(move) + 0.1 * (erand48(seed) - 0.5),
                cimag(move) + 0.1 * (erand48(seed) - 0.5),
                carg(closes ? heading / headings[x][y] : turn) + 0.02 * (erand48(seed) - 0.5));
        }
        last_visit[x][y] = k;
        headings[x][y] = heading;
    }
    cr_assert(fclose(file) == 0);
}

/* The information fits the noise, so the right minimum is half the degrees of freedom. */
Test(convergence, long_walks_end_where_exact_steps_do)
{
    /* Only the emulator's suite names a tool of its own, and that is slow. */
    const int poses = getenv("VESTA_TOOL") ? 150 : 2000;
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < 2; round++) {
        write_walk("f", poses, seed);
        const double cost = converged_cost("f");
        EXPECT_CLOSE(cost, converged_cost("f --method sparse-cholesky"), 1e-5 * cost);
        g2o_graph graph;
        ASSERT_OK(g2o_read("f", &graph));
        const double freedoms = 3.0 * (double)(graph.edges - graph.vertices + 1);
        EXPECT_CLOSE(2 * cost, freedoms, 5 * sqrt(2 * freedoms));
        g2o_release(&graph);
    }
}
