/* Any bytes are refused with a message, or give a graph that keeps the promises of g2o.h. */
#include "formats/g2o.h"

#include "formulas/models/poses.h"
#include "fuzz.h"

static void check_poses(const g2o_graph *graph, int64_t count, const double *poses)
{
    REQUIRE(all_finite(count * g2o_pose_size(graph), poses));
    for (int64_t i = 0; i < count && graph->dimension == 3; i++) {
        const double *q = poses + SPATIAL_POSE * i + 3;
        REQUIRE(fabs(dot3(q, q) + q[3] * q[3] - 1) < 1e-14);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    const char *path = fuzz_file(bytes, count);
    g2o_graph graph;
    if (!fuzz_accepted(g2o_read(path, &graph), path))
        return 0;
    REQUIRE(graph.dimension == 2 || graph.dimension == 3);
    for (int64_t vertex = 1; vertex < graph.vertices; vertex++)
        REQUIRE(graph.ids[vertex - 1] < graph.ids[vertex]);
    for (int64_t end = 0; end < 2 * graph.edges; end++) {
        REQUIRE(graph.ends[end] >= 0 && graph.ends[end] < graph.vertices);
        REQUIRE(graph.ends[end] != graph.ends[end ^ 1]);
    }
    check_poses(&graph, graph.vertices, graph.poses);
    check_poses(&graph, graph.edges, graph.measurements);
    REQUIRE(all_finite(graph.edges * g2o_information_size(&graph), graph.information));
    g2o_release(&graph);
    return 0;
}
