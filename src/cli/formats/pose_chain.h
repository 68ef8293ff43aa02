#pragma once

#include "formats/g2o.h"

/*
 * Fills the poses of a graph that came without any. The first vertex of each component is at the
 * origin, and the others follow from the measurements along a spanning tree. The tree prefers edges
 * between neighbouring ids, which are odometry, and does not depend on the order of the edges.
 */
VESTA_NODISCARD vesta_status pose_chain_place_vertices(g2o_graph *graph);

/* Puts each point where its first sighting has it. One that has none, as with bearings, is NaN. */
void pose_chain_place_points(g2o_graph *graph);
