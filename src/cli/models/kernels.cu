/*
 * One thread owns each camera, observation, edge or vertex. Storing the Jacobian is most of the
 * work, and a thread's cells lie far from its neighbour's, so a block gathers its cells in shared
 * memory and then stores them as one run.
 */
#include "models/kernels.h"

#include "gpu/common/grid.cuh"

namespace
{

constexpr int MODEL_THREADS = 128;

/* The cells of this many spatial edges fit the shared memory that every block may have. */
constexpr int EDGE_THREADS = 64;

__device__ int64_t block_start()
{
    return static_cast<int64_t>(blockIdx.x) * blockDim.x;
}

/* `Width` numbers for each thread. The odd pitch spreads the threads over the banks. */
template <int Threads, int Width>
struct cell_tile {
    double cells[Threads][Width | 1];

    /* Stores the items from `first` on, of `count` in all. */
    __device__ void store(int64_t first, int64_t count, double *values) const
    {
        const int items = count - first < Threads ? static_cast<int>(count - first) : Threads;
        for (int k = static_cast<int>(threadIdx.x); k < items * Width; k += Threads)
            values[first * Width + k] = cells[k / Width][k % Width];
    }
};

__global__ void prepare_cameras(bundle_data data, const double *parameters)
{
    for (int64_t i = global_thread(); i < data.cameras; i += grid_threads())
        bundle_prepare_camera(&data, parameters, i);
}

__global__ void __launch_bounds__(MODEL_THREADS)
    evaluate_observations(bundle_data data, vesta_evaluation at)
{
    __shared__ cell_tile<MODEL_THREADS, POINT_CELL> points;
    __shared__ cell_tile<MODEL_THREADS, CAMERA_CELL> cameras;
    const int64_t count = data.observations;
    for (int64_t first = block_start(); first < count; first += grid_threads()) {
        if (first + threadIdx.x < count)
            observation_evaluate(&data, &at, first + threadIdx.x, points.cells[threadIdx.x],
                                 cameras.cells[threadIdx.x]);
        if (at.jacobian) {
            __syncthreads();
            points.store(first, count, at.jacobian);
            cameras.store(first, count, at.jacobian + POINT_CELL * count);
            __syncthreads();
        }
    }
}

template <int N>
__global__ void __launch_bounds__(EDGE_THREADS) evaluate_edges(graph_data data, vesta_evaluation at)
{
    __shared__ cell_tile<EDGE_THREADS, 2 * N * N> tile;
    for (int64_t first = block_start(); first < data.edges; first += grid_threads()) {
        if (first + threadIdx.x < data.edges)
            edge_evaluate(N, &data, &at, first + threadIdx.x, tile.cells[threadIdx.x]);
        if (at.jacobian) {
            __syncthreads();
            tile.store(first, data.edges, at.jacobian);
            __syncthreads();
        }
    }
}

template <int N>
__global__ void move_vertices(int64_t count, const double *poses, const double *steps,
                              double *results)
{
    for (int64_t v = global_thread(); v < count; v += grid_threads())
        vertex_move(N, v, poses, steps, results);
}

/* At least one block, so that a launch with no work still loads the kernel. */
template <typename... Parameters, typename... Arguments>
vesta_status launch(launch_site site, int64_t count, int threads, void (*kernel)(Parameters...),
                    Arguments... arguments)
{
    const launch_shape shape = {larger(divide_up(count, threads), 1), threads};
    const cudaError_t error = launch_grid(static_cast<cudaStream_t>(site.stream),
                                          site.max_grid_blocks, shape, kernel, arguments...);
    if (error != cudaSuccess)
        return VESTA_FAIL(VESTA_DEVICE_ERROR, "cudaLaunchKernelEx failed for a model's kernel: %s",
                          cudaGetErrorString(error));
    return VESTA_OK;
}

} // namespace

vesta_status kernels_load(launch_site site)
{
    const bundle_data no_observations = {};
    const vesta_evaluation nowhere = {};
    return kernels_evaluate_bundle(site, &no_observations, &nowhere);
}

vesta_status kernels_evaluate_bundle(launch_site site, const bundle_data *data,
                                     const vesta_evaluation *at)
{
    VESTA_TRY(launch(site, data->cameras, MODEL_THREADS, prepare_cameras, *data, at->parameters));
    return launch(site, data->observations, MODEL_THREADS, evaluate_observations, *data, *at);
}

vesta_status kernels_evaluate_graph(launch_site site, const graph_data *data,
                                    const vesta_evaluation *at)
{
    auto *kernel =
        data->step_size == PLANAR_STEP ? evaluate_edges<PLANAR_STEP> : evaluate_edges<SPATIAL_STEP>;
    return launch(site, data->edges, EDGE_THREADS, kernel, *data, *at);
}

vesta_status kernels_move_vertices(launch_site site, const graph_data *data, const double *poses,
                                   const double *steps, double *results)
{
    auto *kernel =
        data->step_size == PLANAR_STEP ? move_vertices<PLANAR_STEP> : move_vertices<SPATIAL_STEP>;
    return launch(site, data->vertices, MODEL_THREADS, kernel, data->vertices, poses, steps,
                  results);
}
