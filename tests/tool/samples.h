/* Seeded problems, and the models' errors written a second time, with matrices, to check them. */
#pragma once

#include "formats/bal.h"
#include "formats/g2o.h"

/* Every camera sees every point. Pixels are off by up to `noise`, and the start is a little off. */
bal_problem sample_bundle(int64_t cameras, int64_t points, double noise);

/* A chain with a loop closure at each vertex. Measurements are off by about `noise`. */
g2o_graph sample_graph(int32_t dimension, int64_t vertices, double noise);

/* The squared length of an observation's residual, and e' I e for an edge. */
double observation_square(const bal_problem *bundle, int64_t observation);
double edge_square(const g2o_graph *graph, int64_t edge);
