/* Public problems reach the costs that other solvers reach. These need VESTA_TEST_DATA. */
#include "fixture.h"
#include "process.h"

SCRATCH_SUITE(public_data);

static void expect_costs(const char *name, double initial, double final)
{
    static const char *const precisions[] = {"auto", "mixed"};
    for (size_t i = 0; i < COUNT(precisions); i++) {
        const outcome run =
            run_json(0, formatted("optimize '%s' --precision %s", data_file(name), precisions[i]));
        EXPECT_CLOSE(number_in(run.report, "initial_cost"), initial, 1e-6 * initial);
        cr_expect(number_in(run.report, "final_cost") <= 1.001 * final,
                  "%s, %s, ends at %.9e, not %.9e", name, precisions[i],
                  number_in(run.report, "final_cost"), final);
    }
}

Test(public_data, bundles)
{
    expect_costs("bal/problem-49-7776-pre.txt", 8.509125e5, 1.334444e4);
    expect_costs("bal/problem-21-11315-pre.txt", 4.413239e6, 3.037864e4);
    expect_costs("bal/libmv03-500-37.txt", 2.979947e2, 2.223420e2);
    /* It has more unknowns than equations, so it can be fitted all but exactly. */
    expect_costs("bal/dubrovnik-3-7-pre.txt", 2.764220e3, 0.1);
}

/* With added steps for its far points, malaga is still above 24,725 after a hundred. */
Test(public_data, a_drive_with_far_points_leaves_none_stranded)
{
    const outcome run = run_json(
        0, formatted("optimize --iterations 14 '%s'", data_file("bal/malaga-170-58404.txt.gz")));
    cr_expect(number_in(run.report, "final_cost") < 2e4);
}

Test(public_data, long_tracks_have_their_cameras_eliminated)
{
    const outcome run =
        run_json(0, formatted("optimize --iterations 1 '%s'", data_file("bal/libmv03-500-37.txt")));
    EXPECT_CONTAINS(string_in(run.report, "method_reason"), "500 blocks leaves 111 columns");
}

Test(public_data, bundles_by_iteration)
{
    static const char *const methods[] = {"iterative-schur", "cgnr"};
    static const char *const names[] = {"problem-49-7776-pre", "problem-21-11315-pre",
                                        "libmv03-500-37"};
    static const double costs[] = {1.334444e4, 3.037864e4, 2.223420e2};
    for (size_t m = 0; m < COUNT(methods); m++)
        for (size_t i = 0; i < COUNT(names); i++) {
            const outcome run = run_json(0, formatted("optimize --method %s '%s/%s.txt'",
                                                      methods[m], data_file("bal"), names[i]));
            const double cost = number_in(run.report, "final_cost");
            cr_expect(cost <= 1.001 * costs[i], "%s, %s: %.7e", names[i], methods[m], cost);
            cr_expect(number_in(run.report, "linear_iterations") > 0);
        }
}

Test(public_data, planar_graphs)
{
    expect_costs("g2o/intel.g2o", 2.758678654e2, 2.250234791e1);
    expect_costs("g2o/M3500.g2o", 1.283333830e6, 6.895647547e1);
    expect_costs("g2o/city10000.g2o", 3.270813442e8, 2.559925818e2);
    expect_costs("g2o/MIT.g2o", 2.207090831e9, 2.058163442e1);
}

Test(public_data, spatial_graphs)
{
    expect_costs("g2o/sphere2500.g2o", 1.273905450e6, 3.635748336e2);
    expect_costs("g2o/parking-garage.g2o", 8.360009085e3, 6.193452899e-1);
    expect_costs("g2o/tinyGrid3D.g2o", 1.065321853e2, 3.363940809);
    expect_costs("g2o/torus3D.g2o", 1.473413269e6, 7.287373220e3);
    expect_costs("g2o/known_landmark_localization_20.g2o", 1.595716639e2, 9.004121761e1);
}

Test(public_data, a_graph_without_vertices)
{
    const outcome run = run_json(0, formatted("optimize '%s'", data_file("g2o/CSAIL.g2o")));
    cr_expect(number_in(run.report, "final_cost") < 1e-3 * number_in(run.report, "initial_cost"));
    cr_expect_str_neq(string_in(run.report, "stop_reason"), "max-iterations");
}

Test(public_data, two_runs_give_the_same_bits)
{
    static const char *const commands[][2] = {
        {"optimize --iterations 5", "bal/problem-49-7776-pre.txt"},
        {"optimize --iterations 5", "g2o/sphere2500.g2o"},
        {"solve", "spd/bcsstk18.mtx"}};
    for (size_t i = 0; i < COUNT(commands); i++) {
        const char *command = formatted("%s '%s'", commands[i][0], data_file(commands[i][1]));
        run_json(0, formatted("%s -o first", command));
        run_json(0, formatted("%s -o second", command));
        cr_expect(strcmp(read_file("first", NULL), read_file("second", NULL)) == 0, "%s", command);
    }
}

Test(public_data, least_squares_moves_on_when_qr_does_not_fit)
{
    const char *stem = data_file("least_squares/well1850");
    const char *command = formatted("solve '%s.mtx' '%s_rhs1.mtx'", stem, stem);
    const double peak = number_in(run_json(0, command).report, "peak_device_bytes");
    const outcome run = run_json(0, formatted("%s --memory-limit %.0f", command, peak - 1));
    EXPECT_CONTAINS(run.errors, "solving the normal equations instead");
    EXPECT_CLOSE(number_in(run.report, "residual_norm"), 1.278139346, 1e-9);
}

Test(public_data, spd_systems)
{
    static const char *const names[] = {"1138_bus", "bcsstk13", "bcsstk18", "ex15", "nos2", "nos7"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const outcome run = run_json(0, formatted("solve '%s/%s.mtx'", data_file("spd"), names[i]));
        cr_expect(number_in(run.report, "backward_error") < 1e-14, "%s: %s", names[i], run.output);
    }
}

static void expect_least_squares(const char *options)
{
    static const struct {
        const char *name;
        int rank;
        double residual; /* 0 where the file has no right-hand side. */
    } problems[] = {{"illc1033", 320, 0.7521578687},
                    {"well1850", 712, 1.278139346},
                    {"ash219", 85, 0},
                    {"lp_e226", 223, 0},
                    {"Maragal_1", 10, 0},
                    {"ch5-5-b1", 24, 0},
                    {"n3c5-b3", 84, 0}};
    for (size_t i = 0; i < COUNT(problems); i++) {
        const char *stem = formatted("%s/%s", data_file("least_squares"), problems[i].name);
        const char *b = problems[i].residual > 0 ? formatted("'%s_rhs1.mtx'", stem) : "";
        const outcome run = run_json(0, formatted("solve '%s.mtx' %s %s", stem, b, options));
        cr_expect(number_in(run.report, "rank") == problems[i].rank, "%s: %s", stem, run.output);
        cr_expect(number_in(run.report, "backward_error") < 1e-11, "%s: %s", stem, run.output);
        if (problems[i].residual > 0)
            EXPECT_CLOSE(number_in(run.report, "residual_norm"), problems[i].residual, 1e-9);
    }
}

Test(public_data, least_squares)
{
    expect_least_squares("--method dense-qr");
    expect_least_squares("");
    const char *large = data_file("least_squares/Franz6_id1959_aug.mtx");
    cr_expect(number_in(run_json(0, formatted("solve '%s'", large)).report, "rank") == 3016);
}

Test(public_data, least_squares_by_the_reference)
{
    if (run_tool("info --backend suitesparse").exit_status == 3)
        cr_skip_test("the tool was built without SuiteSparse");
    expect_least_squares("--backend suitesparse --method dense-qr");
    expect_least_squares("--backend suitesparse --method sparse-qr");
}

Test(public_data, qr_as_the_method_of_a_nonlinear_solve)
{
    const outcome run =
        run_json(0, formatted("optimize --method sparse-qr '%s'", data_file("g2o/intel.g2o")));
    cr_expect(number_in(run.report, "final_cost") <= 1.001 * 2.250234791e1);
}
