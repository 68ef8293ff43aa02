/* `vesta optimize` from end to end, on problems small enough for the emulator. */
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixture.h"
#include "process.h"
#include "samples.h"

SCRATCH_SUITE(optimize);

static const char *const FILES[] = {"bundle", "planar", "spatial"};

/* The files have no extension, since they are told apart by content. */
static void write_samples(double noise)
{
    bal_problem bundle = sample_bundle(4, 20, 10 * noise);
    ASSERT_OK(bal_write(FILES[0], &bundle));
    bal_release(&bundle);
    for (int32_t dimension = 2; dimension <= 3; dimension++) {
        g2o_graph graph = sample_graph(dimension, 12, noise);
        ASSERT_OK(g2o_write(FILES[dimension - 1], &graph));
        g2o_release(&graph);
    }
}

static void expect_trace(const json_t *report)
{
    const json_t *trace = json_object_get(report, "trace");
    cr_expect((double)json_array_size(trace) == number_in(report, "iterations"));
    double cost = number_in(report, "initial_cost");
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(trace); i++) {
        const json_t *step = json_array_get(trace, i);
        cr_expect(number_in(step, "cost") <= cost && number_in(step, "seconds") >= seconds);
        cost = number_in(step, "cost");
        seconds = number_in(step, "seconds");
    }
    cr_expect(cost == number_in(report, "final_cost"));
}

Test(optimize, exact_data_is_fitted_exactly)
{
    write_samples(0);
    for (size_t i = 0; i < COUNT(FILES); i++) {
        const outcome run = run_json(0, formatted("optimize %s", FILES[i]));
        expect_common_fields(run.report);
        expect_trace(run.report);
        cr_expect(number_in(run.report, "initial_cost") > 1);
        cr_expect(number_in(run.report, "final_cost") < 1e-8, "%s", run.output);
        cr_expect_str_empty(run.errors);
    }
}

Test(optimize, the_output_holds_the_result_and_repeats_bit_for_bit)
{
    static const char *const losses[] = {"huber --loss-scale 0.3", "cauchy", "none"};
    write_samples(0.1);
    for (size_t i = 0; i < COUNT(FILES); i++) {
        const char *options = formatted("optimize --loss %s --iterations", losses[i]);
        const outcome first = run_json(0, formatted("%s 2 %s -o first", options, FILES[i]));
        cr_expect(number_in(first.report, "iterations") == 2);
        run_json(0, formatted("%s 2 - -o second <%s", options, FILES[i]));
        cr_expect(strcmp(read_file("first", NULL), read_file("second", NULL)) == 0);

        const outcome again = run_json(0, formatted("%s 0 second -o second", options));
        const double cost = number_in(first.report, "final_cost");
        cr_expect(cost < number_in(first.report, "initial_cost"));
        EXPECT_CLOSE(number_in(again.report, "initial_cost"), cost, 1e-13 * cost);
        cr_expect(strcmp(read_file("first", NULL), read_file("second", NULL)) == 0);
    }
}

Test(optimize, the_loss_and_its_scale_reach_the_model)
{
    /* One edge, whose residual has length 3. */
    write_file("f", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 3 0 0\nEDGE_SE2 0 1 0 0 0 1 0 0 1 0 1\n");
    const char *const options[] = {"",
                                   "--loss huber",
                                   "--loss=cauchy --loss-scale=2",
                                   "--loss soft-l1",
                                   "--loss tukey",
                                   "--loss arctan"};
    const double costs[] = {4.5, 2.5, 2 * log(3.25), sqrt(10) - 1, 1.0 / 6, atan(9) / 2};
    for (size_t i = 0; i < COUNT(options); i++) {
        const outcome run = run_json(0, formatted("optimize f --iterations 0 %s", options[i]));
        EXPECT_CLOSE(number_in(run.report, "initial_cost"), costs[i], 1e-14);
    }
}

Test(optimize, options_for_another_sort_of_input_are_refused)
{
    write_samples(0);
    EXPECT_CONTAINS(run_json(2, "optimize bundle --init file").errors,
                    "--init is for pose graphs, but bundle is a BAL file");
    EXPECT_CONTAINS(run_json(2, "optimize bundle --refine none").errors, "is for COLMAP models");
    EXPECT_CONTAINS(run_json(2, "optimize planar --refine focal").errors, "planar is a g2o file");
}

Test(optimize, the_order_of_observations_changes_only_rounding)
{
    bal_problem bundle = sample_bundle(4, 20, 1);
    bal_problem mixed = sample_bundle(4, 20, 1);
    for (int64_t i = 0; i < bundle.observations; i++) {
        const int64_t from = i * 37 % bundle.observations;
        mixed.camera_of[i] = bundle.camera_of[from];
        mixed.point_of[i] = bundle.point_of[from];
        memcpy(mixed.pixels + 2 * i, bundle.pixels + 2 * from, 2 * sizeof(double));
    }
    ASSERT_OK(bal_write("sorted", &bundle));
    ASSERT_OK(bal_write("mixed", &mixed));
    const outcome first = run_json(0, "optimize sorted --iterations 3");
    const outcome second = run_json(0, "optimize mixed --iterations 3");
    const double cost = number_in(first.report, "final_cost");
    EXPECT_CLOSE(number_in(second.report, "final_cost"), cost, 1e-9 * cost);
    bal_release(&bundle);
    bal_release(&mixed);
}

Test(optimize, a_graph_far_from_the_origin_converges_as_far)
{
    g2o_graph graph = sample_graph(2, 12, 0.01);
    ASSERT_OK(g2o_write("near", &graph));
    for (int64_t v = 0; v < graph.vertices; v++)
        graph.poses[3 * v + 1] += 1e7;
    ASSERT_OK(g2o_write("far", &graph));
    const double near = number_in(run_json(0, "optimize near").report, "final_cost");
    const double far = number_in(run_json(0, "optimize far").report, "final_cost");
    EXPECT_CLOSE(far, near, 1e-5 * near);
    g2o_release(&graph);
}

Test(optimize, unused_and_repeated_parts_of_a_bundle_solve)
{
    /* The last point is never seen, the one before it once, and the last camera sees nothing. */
    bal_problem bundle = sample_bundle(4, 20, 0);
    bundle.observations -= 7;
    for (int64_t i = 3; i < bundle.observations; i += 4) {
        bundle.camera_of[i] = bundle.camera_of[i - 1];
        memcpy(bundle.pixels + 2 * i, bundle.pixels + 2 * (i - 1), 2 * sizeof(double));
    }
    ASSERT_OK(bal_write("f", &bundle));
    cr_expect(number_in(run_json(0, "optimize f -o out").report, "final_cost") < 1e-6);
    bal_problem result;
    ASSERT_OK(bal_read("out", &result));
    const int64_t last = bal_parameter_count(&bundle) - 3;
    cr_expect(memcmp(result.parameters + 27, bundle.parameters + 27, 9 * sizeof(double)) == 0);
    cr_expect(memcmp(result.parameters + last, bundle.parameters + last, 3 * sizeof(double)) == 0);
    bal_release(&bundle);
    bal_release(&result);
}

Test(optimize, each_component_keeps_its_fixed_or_first_vertex)
{
    write_file("f", "VERTEX_SE2 11 9 0 0\nVERTEX_SE2 10 5 0 0\nVERTEX_SE2 20 0 0 0\n"
                    "VERTEX_SE2 21 7 0 0\nVERTEX_SE2 30 1 2 4\nFIX 21\n"
                    "EDGE_SE2 10 11 1 0 0 1 0 0 1 0 1\nEDGE_SE2 20 21 1 0 0 1 0 0 1 0 1\n");
    run_json(0, "optimize f -o out");
    g2o_graph result;
    ASSERT_OK(g2o_read("out", &result));
    cr_assert(result.vertices == 5);
    cr_expect(result.poses[0] == 5 && result.poses[9] == 7 && result.poses[14] == 4);
    EXPECT_CLOSE(result.poses[3], 6, 1e-6);
    EXPECT_CLOSE(result.poses[6], 6, 1e-6);
    cr_expect(!result.fixed[0] && result.fixed[3]);
    g2o_release(&result);
}

Test(optimize, a_graph_without_vertices_starts_from_its_edges)
{
    write_samples(0);
    write_file("f", replaced(read_file("spatial", NULL), "VERTEX", "#"));
    cr_expect(number_in(run_json(0, "optimize f -o out").report, "initial_cost") < 1e-20);
    EXPECT_CONTAINS(read_file("out", NULL), "VERTEX_SE3:QUAT 11 ");
}

Test(optimize, indefinite_information_gets_one_warning)
{
    write_file("f", "EDGE_SE2 0 1 1 0 0 1 3 0 1 0 1\nEDGE_SE2 1 2 1 0 0 1 0 0 -1 0 1\n"
                    "EDGE_SE2 0 2 3 0 0 1 0 0 1 0 1\n");
    const outcome run = run_json(0, "optimize f -o out");
    EXPECT_CONTAINS(run.errors, "warning: 2 of 3 information matrices");
    cr_expect(strchr(run.errors, '\n')[1] == '\0');
    cr_expect(number_in(run.report, "final_cost") < number_in(run.report, "initial_cost"));
    EXPECT_CONTAINS(read_file("out", NULL), "1 0 0 -1 0 1\n");
}

Test(optimize, a_start_that_is_not_finite_is_a_numerical_failure)
{
    write_file("f", "1 2 2\n0 0 1 1\n0 1 1 1\n0 0 0 0 0 0 500 0 0\n1 1 -5\n1 1 0\n");
    const outcome run = run_json(1, "optimize f -o out");
    EXPECT_CONTAINS(run.errors, "in observation 2, point 1 lies at depth zero in camera 0");
    cr_expect(json_is_null(json_object_get(run.report, "final_cost")));
    cr_expect(access("out", F_OK) != 0);
}

/*
 * Holds the tool still without any timing. Its standard error is a socket with room for very few
 * lines, so it cannot run more than a few steps ahead of this reader.
 */
static void interrupt_after_one_step(int progress, pid_t tool)
{
    char line[256] = "";
    while (strncmp(line, "   1 ", 5) != 0)
        cr_assert(read(progress, line, sizeof line) > 0);
    cr_assert(kill(tool, SIGINT) == 0);
    while (read(progress, line, sizeof line) > 0)
        continue;
}

Test(optimize, an_interrupt_keeps_the_best_result_so_far)
{
    write_samples(0.1);
    int ends[2];
    const int least_room = 1;
    cr_assert(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    cr_assert(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &least_room, sizeof least_room) == 0);
    const pid_t tool = start_tool(ends[1], formatted("optimize bundle --json -o out --backend %s "
                                                     "--loss cauchy --loss-scale 0.01",
                                                     backend_under_test()));
    close(ends[1]);
    interrupt_after_one_step(ends[0], tool);
    close(ends[0]);
    const outcome run = finish_tool(tool);
    cr_assert(run.exit_status == 130, "%d", run.exit_status);
    expect_trace(run.report);
    const double cost = number_in(run.report, "final_cost");
    cr_expect(cost < number_in(run.report, "initial_cost"));
    const outcome again =
        run_json(0, "optimize out --iterations 0 --loss cauchy --loss-scale 0.01");
    EXPECT_CLOSE(number_in(again.report, "initial_cost"), cost, 1e-13 * cost);
}
