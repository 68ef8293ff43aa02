/* A program that was built without CUDA can still meet a libvesta that was built with it. */
#include "models/kernels.h"

vesta_status kernels_load(launch_site site)
{
    (void)site;
    return VESTA_FAIL(VESTA_NO_DEVICE, "this program was built without CUDA; use the CPU back end");
}

vesta_status kernels_evaluate_bundle(launch_site site, const bundle_data *data,
                                     const vesta_evaluation *at)
{
    (void)data, (void)at;
    return kernels_load(site);
}

vesta_status kernels_evaluate_graph(launch_site site, const graph_data *data,
                                    const vesta_evaluation *at)
{
    (void)data, (void)at;
    return kernels_load(site);
}

vesta_status kernels_move_vertices(launch_site site, const graph_data *data, const double *poses,
                                   const double *steps,
                                   double *results) // NOLINT(readability-non-const-parameter)
{
    (void)data, (void)poses, (void)steps, (void)results;
    return kernels_load(site);
}
