/* The pictures of optimize --plot. */
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"
#include "process.h"
#include "samples.h"

SCRATCH_SUITE(plots);

/* The poses start on a line, and belong on the corners of a square. */
static const char SQUARE[] = "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 1 0 0\n"
                             "VERTEX_SE2 2 2 0 0\nVERTEX_SE2 3 3 0 0\n"
                             "EDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\nEDGE_SE2 1 2 0 1 0 1 0 0 1 0 1\n"
                             "EDGE_SE2 2 3 -1 0 0 1 0 0 1 0 1\nEDGE_SE2 3 0 0 -1 0 1 0 0 1 0 1\n";

static const char *plot_of(const char *words)
{
    (void)run_json(0, formatted("optimize %s --plot p.svg", words));
    const char *picture = read_file("p.svg", NULL);
    cr_expect(!strstr(picture, "nan") && !strstr(picture, "inf"));
    return picture;
}

Test(plots, show_a_trajectory_before_and_after_and_each_cost)
{
    write_file("f", SQUARE);
    const char *picture = plot_of("f --init file");
    const char *before = strstr(picture, ">Before<"), *after = strstr(picture, ">After<");
    cr_assert(before && after);
    EXPECT_CONTAINS(before, "'trajectory' d='M0 0M130 1000l580 0l580 0l580 0'");
    EXPECT_CONTAINS(after, "'trajectory' d='M0 0M130 1870l1740 0l0 -1740l-1740 0'");
    EXPECT_CONTAINS(after, "'closures' d='M0 0M130 130l0 1740'");

    int costs = 0;
    for (const char *c = strstr(picture, "points='"); *c != '>'; c++)
        costs += *c == ',';
    cr_expect(costs == 1 + number_in(run_json(0, "optimize f --init file").report, "iterations"));
}

Test(plots, show_cameras_at_their_centres_with_their_lines_of_sight)
{
    /* Two cameras at x = 1 and x = -1 look along -z at a point 2 away. */
    write_file("f", "2 1 2\n0 0 0 0\n1 0 0 0\n0 0 0 -1 0 0 1 0 0\n0 0 0 1 0 0 1 0 0\n0 0 -2\n");
    const char *picture = plot_of("f --iterations 0");
    EXPECT_CONTAINS(picture, "'sights' d='M0 0M1870 1870l0 -50M130 1870l0 -50'");
    EXPECT_CONTAINS(picture, "'points few' d='M0 0M1000 130l0 0'");
}

Test(plots, end_at_the_final_cost_where_no_step_is_taken)
{
    write_file("f", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 1 0 0\nEDGE_SE2 0 1 1 1 0 1 0 0 1 0 1\n");
    const char *line = strstr(plot_of("f --init chordal --iterations 0"), ">cost 0.5 to ");
    cr_assert(line);
    cr_expect(strtod(line + strlen(">cost 0.5 to "), NULL) < 1e-20);
}

Test(plots, of_a_large_problem_stay_small)
{
    g2o_graph graph = sample_graph(3, 30000, 0.01);
    ASSERT_OK(g2o_write("f", &graph));
    g2o_release(&graph);
    const char *picture = plot_of("f --iterations 0");
    EXPECT_CONTAINS(picture, ">10000 of 29999 edges of the trajectory<");
    cr_expect(strlen(picture) < 1000000);
}

Test(plots, keep_a_name_as_text)
{
    write_file("<a>&\xc3\xa9\x01\xff\xef\xbf\xbf%s", SQUARE);
    EXPECT_CONTAINS(plot_of("\\<*"), ">&#60;a&#62;&#38;\xc3\xa9&#xfffd;\xef\xbf\xbd&#xfffd;%s<");
}

Test(plots, have_a_frame_for_a_problem_without_extent_or_cost)
{
    write_file("f", "EDGE_SE2 0 1 0 0 0 1 0 0 1 0 1\n");
    EXPECT_CONTAINS(plot_of("f"), "'trajectory' d='M0 0M1000 1000l0 0'");
}

Test(plots, show_poses_as_dots_where_no_edge_joins_them)
{
    write_file("f", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 2 2 0 0\nVERTEX_XY 1 1 0\n"
                    "EDGE_SE2_XY 0 1 1 0 1 0 1\nEDGE_SE2_XY 2 1 -1 0 1 0 1\n");
    const char *picture = plot_of("f");
    EXPECT_CONTAINS(picture, "'cameras' d='M0 0M130 1000l0 0M1870 1000l0 0'");
    EXPECT_CONTAINS(picture, ">2 poses<");
    EXPECT_CONTAINS(picture, ">1 point<");
}

Test(plots, label_the_time_with_few_decimals)
{
    write_file("f", SQUARE);
    cr_expect(!strstr(plot_of("f --init file"), "'note middle'>0.000"));
}

Test(plots, never_replace_the_input_through_a_link)
{
    write_file("f", SQUARE);
    cr_assert(symlink("f", "p.svg") == 0);
    EXPECT_CONTAINS(run_json(2, "optimize f --plot p.svg").errors, "another name");
    cr_expect_str_eq(read_file("f", NULL), SQUARE);
}

Test(plots, may_go_into_the_new_folder_of_a_result)
{
    sample_write_scene(SCENE_BASELINE);
    (void)run_json(3, "optimize in --iterations 0 -o out --plot outer/p.svg");
    (void)run_json(3, "optimize in --iterations 0 -o out --plot out/deeper/p.svg");
    cr_expect(access("out", F_OK) != 0);
    (void)run_json(0, "optimize in --iterations 0 -o out --plot out/p.svg");
    EXPECT_CONTAINS(read_file("out/p.svg", NULL), ">8 camera poses<");
    (void)run_json(0, "optimize in --iterations 0 -o next/ --plot next/p.svg");
}

Test(plots, that_cannot_be_written_are_refused_before_any_work)
{
    write_file("f", SQUARE);
    EXPECT_CONTAINS(run_json(3, "optimize f -o g --plot absent/p.svg").errors, "absent/p.svg");
    cr_expect(access("g", F_OK) != 0);
}
