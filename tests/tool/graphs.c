/* The tool on pose graphs: where they start, what holds them, and what each record costs. */
#include "fixture.h"
#include "formats/g2o.h"
#include "process.h"

SCRATCH_SUITE(graphs);

#define IDENTITY_3 " 1 0 0 1 0 1"
#define IDENTITY_6 " 1 0 0 0 0 0 1 0 0 0 0 1 0 0 0 1 0 0 1 0 1"

static double final_cost(const char *options)
{
    return number_in(run_json(0, formatted("optimize f -o out %s", options)).report, "final_cost");
}

Test(graphs, a_stationary_start_is_left_behind)
{
    write_file("f", "VERTEX_SE3:QUAT 0 0 0 0 0 0 0 1\nVERTEX_SE3:QUAT 1 0 0 0 0 0 0 1\n"
                    "EDGE_SE3:QUAT 0 1 0 0 0 0 0 1 0" IDENTITY_6 "\n");
    cr_expect(final_cost("") < 1e-20);
    cr_expect(final_cost("--init file") == 0.5);

    const char *ring = "";
    for (int k = 0; k < 8; k++)
        ring = formatted("%sVERTEX_SE2 %d 0 0 0\nEDGE_SE2 %d %d 1 0 %.17g" IDENTITY_3 "\n", ring, k,
                         k, (k + 1) % 8, M_PI / 4);
    write_file("f", ring);
    const outcome run = run_json(0, "optimize f");
    EXPECT_CLOSE(number_in(run.report, "initial_cost"), 4 + M_PI * M_PI / 4, 1e-12);
    cr_expect(number_in(run.report, "final_cost") < 1e-20);
    cr_expect(final_cost("--init chordal --iterations 0") < 1e-20);
    cr_expect(final_cost("--init chordal --loss huber") < 1e-20);
    cr_expect(final_cost("--iterations 0") > 6);
    cr_expect(final_cost("--loss huber") > 5);
}

/*
 * Laps of a circle, each pose tied to the next two and to the lap before. The odometry turns too
 * little, and loses more than half a turn in each lap.
 */
Test(graphs, drifted_odometry_does_not_decide_the_minimum)
{
    const int lap = 40, count = 3 * lap;
    const double turn = 2 * M_PI / lap, drift = 0.6 * turn;
    const char *edges = "";
    for (int k = 1; k < count; k++) {
        edges =
            formatted("%sEDGE_SE2 %d %d 1 0 %.17g 1 0 0 1 0 0.01\n", edges, k - 1, k, turn - drift);
        if (k >= 2)
            edges = formatted("%sEDGE_SE2 %d %d %.17g %.17g %.17g" IDENTITY_3 "\n", edges, k - 2, k,
                              1 + cos(turn), sin(turn), 2 * turn);
        if (k >= lap)
            edges = formatted("%sEDGE_SE2 %d %d 0 0 0" IDENTITY_3 "\n", edges, k - lap, k);
    }
    write_file("f", edges);
    const double at_truth = (count - 1) * 0.01 * drift * drift / 2;
    cr_expect(final_cost("") <= at_truth);
    cr_expect(final_cost("--init file") > 10 * at_truth);
}

Test(graphs, each_record_has_the_error_that_g2o_gives_it)
{
    /* The sensor is turned by half a turn about z, and lies at (2, 0, 0) in the world. */
    const char *planar = "VERTEX_SE2 0 1 0 1.5707963267948966\nVERTEX_XY 1 1 2\n";
    const char *spatial = "PARAMS_SE3OFFSET 3 1 0 0 0 0 1 0\nVERTEX_SE3:QUAT 0 1 0 0 0 0 0 1\n"
                          "VERTEX_TRACKXYZ 1 5 2 1\n";
    const struct {
        const char *vertices, *edge;
        double square;
    } cases[] = {{planar, "EDGE_SE2_XY 0 1 1 -2 3 0.5 1", 3 + 2 + 4},
                 {planar, "EDGE_BEARING_SE2_XY 0 1 0.25 16", 1},
                 {planar, "EDGE_PRIOR_SE2 0 0 0 1.5707963267948966 1 0 0 7 0 1", 7},
                 {planar, "EDGE_PRIOR_SE2_XY 0 0 0 3 0 7", 3},
                 {planar, "EDGE_PRIOR_XY 1 0 0 3 0 7", 3 + 28},
                 {spatial, "EDGE_SE3_TRACKXYZ 0 1 3 -3 -2 0" IDENTITY_3, 1},
                 {spatial, "EDGE_SE3_PRIOR 0 3 0 0 0 0 0 0 1" IDENTITY_6, 4 + 1},
                 {spatial, "EDGE_SE3_XYZ_PRIOR 0 3 0 0 0" IDENTITY_3, 1},
                 {spatial, "EDGE_POINTXYZ_PRIOR 1 0 0 0" IDENTITY_3, 30},
                 {spatial, "EDGE_POINTXYZ_PRIOR 0 4 0 0" IDENTITY_3, 9}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("f", formatted("%s%s\n", cases[i].vertices, cases[i].edge));
        cr_expect(fabs(2 * final_cost("--iterations 0") - cases[i].square) < 1e-12, "%s",
                  cases[i].edge);
    }
}

Test(graphs, a_prior_or_a_fixed_point_takes_the_place_of_a_held_pose)
{
    write_file("f", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 1 0 0\nEDGE_SE2 0 1 1 0 0" IDENTITY_3 "\n"
                    "EDGE_PRIOR_SE2_XY 0 5 5 1 0 1\nEDGE_PRIOR_SE2_XY 1 4 5 1 0 1\n"
                    "VERTEX_SE2 2 0 0 0\nVERTEX_XY 3 7 0\nVERTEX_XY 4 7 1\nFIX 3 4\n"
                    "EDGE_SE2_XY 2 3 1 0 1 0 1\nEDGE_SE2_XY 2 4 1 1 1 0 1\n"
                    "VERTEX_SE2 6 3 0 0\nVERTEX_XY 5 0 0\nEDGE_SE2_XY 6 5 1 2 1 0 1\n");
    cr_expect(final_cost("") < 1e-20);
    g2o_graph result;
    ASSERT_OK(g2o_read("out", &result));
    const double poses[] = {5, 5, M_PI, 4, 5, M_PI, 6, 0, 0, 3, 0, 0},
                 points[] = {7, 0, 7, 1, 4, 2};
    for (size_t k = 0; k < COUNT(poses); k++)
        EXPECT_CLOSE(fabs(result.poses[k]), poses[k], 1e-9);
    for (size_t k = 0; k < COUNT(points); k++)
        EXPECT_CLOSE(result.points.values[k], points[k], 1e-9);
    g2o_release(&result);
}
