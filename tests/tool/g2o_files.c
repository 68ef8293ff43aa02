/* Landmarks, priors and offsets in g2o files, as g2o, GTSAM and RTAB-Map write them. */
#include "fixture.h"
#include "formats/g2o.h"

SCRATCH_SUITE(g2o_files);

#define IDENTITY_3 " 1 0 0 1 0 1"
#define IDENTITY_6 " 1 0 0 0 0 0 1 0 0 0 0 1 0 0 0 1 0 0 1 0 1"

static const char PLANAR[] = "PARAMS_SE2OFFSET 0 0 0 0\n"
                             "VERTEX_SE2 1 0 0 0\nVERTEX_SE2 2 1 0 0.5\nVERTEX_XY 3 2 2\nFIX 3\n"
                             "EDGE_PRIOR_XY 3 2 2.5 1 0 2\n"
                             "EDGE_SE2_XY 2 3 2 1 1 0 1 8\n"
                             "EDGE_PRIOR_SE2 1 0 0 0" IDENTITY_3 " 7\n"
                             "EDGE_SE2 1 2 1 0 0.5" IDENTITY_3 " 0\n"
                             "EDGE_BEARING_SE2_XY 1 3 0.75 4\n"
                             "EDGE_SE2_XY 1 3 2 2 1 0 1\n"
                             "EDGE_PRIOR_SE2_XY 2 1 0 1 0 1\n";

/* Pose 0 and point 0 are different vertices. */
static const char SPATIAL[] = "PARAMS_SE3OFFSET 4 0.5 0 0 0 0 1 0\n"
                              "VERTEX_SE3:QUAT 0 0 0 0 0 0 0 1\nVERTEX_SE3:QUAT 1 1 0 0 0 0 0 1\n"
                              "VERTEX_TRACKXYZ 0 1 2 3\n"
                              "EDGE_SE3_TRACKXYZ 1 0 4 0.5 -2 3" IDENTITY_3 "\n"
                              "EDGE_POINTXYZ_PRIOR 1 1 0 0" IDENTITY_3 " 7\n"
                              "EDGE_SE3:QUAT 0 1 1 0 0 0 0 0 1" IDENTITY_6 " 8\n"
                              "EDGE_SE3_PRIOR 0 4 0 0 0 0 0 0 1" IDENTITY_6 "\n"
                              "EDGE_SE3_XYZ_PRIOR 1 4 1 0 0" IDENTITY_3 "\n"
                              "EDGE_POINTXYZ_PRIOR 0 1 2 3" IDENTITY_3 "\n";

static const char *copied(const char *contents)
{
    g2o_graph graph;
    ASSERT_OK(g2o_read(write_file("f", contents), &graph));
    ASSERT_OK(g2o_write("copy", &graph));
    g2o_release(&graph);
    return read_file("copy", NULL);
}

Test(g2o_files, every_record_is_written_back_in_its_order)
{
    cr_expect_str_eq(copied(PLANAR), PLANAR);
    cr_expect_str_eq(copied(SPATIAL), SPATIAL);
}

Test(g2o_files, the_bare_tag_with_a_quaternion_is_a_relative_pose)
{
    cr_expect_str_eq(copied(replaced(SPATIAL, "EDGE_SE3:QUAT", "EDGE_SE3")), SPATIAL);
}

Test(g2o_files, a_point_prior_names_a_pose_only_if_there_is_no_such_point)
{
    g2o_graph graph;
    ASSERT_OK(g2o_read(write_file("f", SPATIAL), &graph));
    const g2o_edges on_points = g2o_edges_of(&graph, G2O_POINT_PRIOR);
    const g2o_edges on_poses = g2o_edges_of(&graph, G2O_POINT_PRIOR_ON_POSE);
    cr_assert(on_points.count == 1 && on_poses.count == 1);
    cr_expect(on_points.ends[0] == 0 && on_poses.ends[0] == 1);
    g2o_release(&graph);
}

Test(g2o_files, points_without_vertices_start_where_they_are_first_seen)
{
    cr_expect_str_eq(copied(replaced(SPATIAL, "VERTEX", "#")), SPATIAL);
    EXPECT_CONTAINS(copied("EDGE_SE2 0 1 1 0 0" IDENTITY_3 "\nEDGE_SE2_XY 1 5 2 1 1 0 1\n"
                           "EDGE_SE2_XY 0 5 9 9 1 0 1\n"),
                    "VERTEX_XY 5 3 1\n");
}

Test(g2o_files, faults_name_their_line_and_cause)
{
    const struct {
        const char *file, *old, *replacement, *message;
    } faults[] = {
        {PLANAR, "_XY 2 3", "_XY 3 2", "f:7: EDGE_SE2_XY needs a pose, but vertex 3 is a point"},
        {PLANAR, "_XY 2 3", "_XY 2 1", "f:7: EDGE_SE2_XY needs a point, but vertex 1 is a pose"},
        {PLANAR, "_XY 2 3", "_XY 2 9", "f:7: EDGE_SE2_XY names vertex 9, which is missing"},
        {PLANAR, "FIX 3", "VERTEX_XY 3 0 0", "f:5: vertex 3 is defined twice"},
        {PLANAR, "FIX 3", "VERTEX_TRACKXYZ 4 0 0 0", "f:5: VERTEX_TRACKXYZ in a graph whose"},
        {PLANAR, "1 0 1 8", "1 0 1 8 1", "f:7: expected the line to end"},
        {PLANAR, "1 0 1 8", "1 0 1 0.5", "f:7: expected the line to end"},
        {PLANAR, "VERTEX_XY 3 2 2", "EDGE_BEARING_SE2_XY 1 4 1 1", "vertex 4 is undetermined"},
        {SPATIAL, "OFFSET 4", "OFFSET 5", "f:5: EDGE_SE3_TRACKXYZ names offset 4, which no PARAMS"},
        {SPATIAL, "0 0 1 0\nV", "0 0 0 0\nV", "f:1: the quaternion is zero"},
        {SPATIAL, "VERTEX_TRACKXYZ", "FIX 0\nVERTEX_TRACKXYZ", "f:4: FIX names 0, which is a pose"},
        {SPATIAL, "XYZ_PRIOR 0", "XYZ_PRIOR 2", "f:10: EDGE_POINTXYZ_PRIOR names vertex 2"},
        {"EDGE_SE3 0 1 *" IDENTITY_6, "*", "1 0 0 0 0 0", "f:1: EDGE_SE3 with Euler angles"}};
    for (size_t i = 0; i < COUNT(faults); i++) {
        g2o_graph graph;
        write_file("f", replaced(faults[i].file, faults[i].old, faults[i].replacement));
        cr_expect(g2o_read("f", &graph) == VESTA_INVALID_ARGUMENT, "%s", faults[i].message);
        EXPECT_CONTAINS(error_message(), faults[i].message);
    }
}
