#include "common/exact_step.h"
#include "common/record.h"
#include "views_cusparse.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: bench_views [OPTION]... FILE\n"
    "With the Jacobian of a BAL or .g2o file, times uploads beside cudaMemcpy, products beside\n"
    "cuSPARSE, and an exact step with every array in pageable host memory.\n"
    "With a .mtx file, times the products with its lower triangle.\n";

/* A matrix or a view to upload to, and the operator that shows what arrived. */
typedef struct destination {
    const char *name;
    vesta_crs_view *view; /* NULL for the matrix */
    vesta_operator *op;
    double *values;
    bool by_cuda_memcpy;
} destination;

typedef struct source {
    const char *benchmark;
    const double *values;
    vesta_memory memory;
} source;

static int64_t value_bytes(const linear_map *map)
{
    return map->value_count * (int64_t)sizeof(double);
}

static void upload(const linear_map *map, const destination *to, const source *from)
{
    if (to->view)
        require(vesta_crs_view_set_values(to->view, from->values, from->memory));
    else if (!to->by_cuda_memcpy)
        require(vesta_matrix_set_values(map->matrix, from->values, from->memory));
    else if (cudaMemcpyAsync(to->values, from->values, (size_t)value_bytes(map), cudaMemcpyDefault,
                             vesta_context_stream(map->context)) != cudaSuccess)
        fail("cudaMemcpyAsync failed");
}

static void measure_upload(const linear_map *map, const destination *to, const source *from)
{
    series times = {0};
    while (settings_want_more(map->chosen, &times)) {
        require(vesta_vector_fill(map->context, map->value_count, 0, to->values));
        require(vesta_context_synchronize(map->context));
        const double start = now_milliseconds();
        upload(map, to, from);
        require(vesta_context_synchronize(map->context));
        series_add(&times, now_milliseconds() - start);
    }
    check_product(map, to->name, false, multiply_by_operator, to->op);
    record_rate(map, from->benchmark, to->by_cuda_memcpy ? "cuda" : "vesta-cuda", to->name,
                value_bytes(map), &times);
}

static void measure_uploads(const linear_map *map, const destination *view,
                            const destination *matrix)
{
    vesta_pinned_host_buffer *pinned = NULL;
    require(vesta_pinned_host_buffer_create(map->context, value_bytes(map), &pinned));
    memcpy(vesta_pinned_host_buffer_data(pinned), map->values, (size_t)value_bytes(map));
    vesta_device_buffer *resident = device_array(map->context, value_bytes(map), map->values);
    const source sources[] = {{"pageable", map->values, VESTA_MEMORY_HOST},
                              {"pinned", vesta_pinned_host_buffer_data(pinned), VESTA_MEMORY_HOST},
                              {"device", vesta_device_buffer_data(resident), VESTA_MEMORY_DEVICE}};
    const destination plain = {"cudaMemcpy", NULL, matrix->op, matrix->values, true};
    for (const source *from = sources; from < sources + 3; from++) {
        measure_upload(map, view, from);
        measure_upload(map, matrix, from);
        measure_upload(map, &plain, from);
    }
    vesta_device_buffer_destroy(resident);
    vesta_pinned_host_buffer_destroy(pinned);
}

static void measure_products(const linear_map *map, const char *name, vesta_operator *op)
{
    for (int transposed = 0; transposed < 2; transposed++)
        measure_product(map, "vesta-cuda", name, transposed, multiply_by_operator, op);
}

static void *download_indices(const vesta_crs_arrays *crs, int64_t count, const void *device)
{
    const size_t size = (size_t)crs->index_bits / 8;
    void *host = allocate(count, size);
    if (cudaMemcpy(host, device, (size_t)count * size, cudaMemcpyDeviceToHost) != cudaSuccess)
        fail("cudaMemcpy failed");
    return host;
}

/* What a program gets that hands Vesta the same entries as CSR, without their blocks. */
static void measure_as_csr(const linear_map *map, const vesta_crs_arrays *crs)
{
    void *starts = download_indices(crs, crs->rows + 1, crs->row_starts);
    void *indices = download_indices(crs, crs->entries, crs->column_indices);
    vesta_crs_arrays on_host = *crs;
    on_host.row_starts = starts;
    on_host.column_indices = indices;
    vesta_matrix *matrix = matrix_of_rows(map->context, on_host, VESTA_GENERAL);
    vesta_operator *op = NULL;
    require(vesta_matrix_wrap_values(matrix, crs->values));
    require(vesta_operator_create(matrix, &op));
    measure_products(map, "CSR matrix", op);
    vesta_operator_destroy(op);
    vesta_matrix_destroy(matrix);
    free(indices);
    free(starts);
}

static void measure_views(const linear_map *map)
{
    destination matrix = {.name = "matrix"};
    require(vesta_operator_create(map->matrix, &matrix.op));
    require(vesta_matrix_values(map->matrix, &matrix.values));
    destination view = {.name = "CRS view"};
    require(vesta_crs_view_create(map->matrix, NULL, &view.view));
    require(vesta_operator_create_crs(view.view, VESTA_PART_WHOLE, &view.op));
    vesta_crs_arrays crs;
    vesta_crs_arrays_init(&crs, sizeof crs);
    require(vesta_crs_view_get_arrays(view.view, VESTA_PART_WHOLE, &crs));
    view.values = crs.values;

    measure_uploads(map, &view, &matrix);
    measure_products(map, matrix.name, matrix.op);
    measure_products(map, view.name, view.op);
    measure_as_csr(map, &crs);
    measure_cusparse(map, &crs);
    vesta_operator_destroy(view.op);
    vesta_crs_view_destroy(view.view);
    vesta_operator_destroy(matrix.op);
}

static void measure_jacobian(const settings *chosen, vesta_context *context, const char *path)
{
    dataset data = dataset_read(path);
    linear_map map = linear_map_of_jacobian(chosen, context, path, &data);
    measure_views(&map);
    linear_map_destroy(&map);
    measure_exact_step(chosen, context, path, &data, VESTA_MEMORY_HOST);
    dataset_release(&data);
}

static void measure_triangle(const settings *chosen, vesta_context *context, const char *path)
{
    spd_system system = spd_system_read(path, false);
    linear_map map = linear_map_of_triangle(chosen, context, path, &system);
    vesta_operator *op = NULL;
    require(vesta_operator_create(map.matrix, &op));
    measure_products(&map, "CSR matrix", op);
    vesta_operator_destroy(op);

    const int64_t unit = sizeof(int32_t);
    vesta_device_buffer *starts =
        device_array(context, (system.order + 1) * unit, system.row_starts);
    vesta_device_buffer *indices =
        device_array(context, system.entries * unit, system.column_indices);
    vesta_crs_arrays crs = spd_system_rows(&system);
    crs.row_starts = vesta_device_buffer_data(starts);
    crs.column_indices = vesta_device_buffer_data(indices);
    require(vesta_matrix_values(map.matrix, &crs.values));
    measure_cusparse(&map, &crs);
    vesta_device_buffer_destroy(indices);
    vesta_device_buffer_destroy(starts);
    linear_map_destroy(&map);
    spd_system_release(&system);
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    if (chosen.input_count != 1)
        fail("give one file");
    vesta_context *context = settings_context(&chosen, VESTA_BACKEND_CUDA);
    if (has_extension(chosen.inputs[0], ".mtx"))
        measure_triangle(&chosen, context, chosen.inputs[0]);
    else
        measure_jacobian(&chosen, context, chosen.inputs[0]);
    vesta_context_destroy(context);
    return EXIT_SUCCESS;
}
