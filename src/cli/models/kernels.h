/* Launchers of the models' kernels. kernels.cu has them; without CUDA, no_kernels.c refuses. */
#pragma once

#include "models/camera.h"
#include "models/pose_edge.h"

BEGIN_C_LINKAGE

typedef struct launch_site {
    void *stream;
    int64_t max_grid_blocks;
} launch_site;

/* CUDA loads a program's kernels at its first launch. This does so now, with no work. */
VESTA_NODISCARD vesta_status kernels_load(launch_site site);

VESTA_NODISCARD vesta_status kernels_evaluate_bundle(launch_site site, const bundle_data *data,
                                                     const vesta_evaluation *at);
VESTA_NODISCARD vesta_status kernels_evaluate_graph(launch_site site, const graph_data *data,
                                                    const vesta_evaluation *at);
VESTA_NODISCARD vesta_status kernels_move_vertices(launch_site site, const graph_data *data,
                                                   const double *poses, const double *steps,
                                                   double *results);

END_C_LINKAGE
