#include "linear_map.h"

#include "common/record.h"

#include <stdlib.h>

static const double TOLERANCE = 1e-11;

enum {
    BATCH = 10 /* Products that are timed together, so that waiting for the last costs little. */
};

/* y += A x, or y += A' x, with A's pattern in `source`. */
typedef void (*host_product)(const void *source, const double *values, bool transposed,
                             const double *x, double *y);

static void multiply_by_cells(const void *source, const double *values, bool transposed,
                              const double *x, double *y)
{
    const dataset *data = source;
    for (int64_t cells = 0; cells < 2 * data->row_blocks; cells++) {
        const dataset_cell cell = dataset_cell_of(data, cells / 2, (int)(cells % 2));
        const int64_t top = cells / 2 * data->row_size;
        const int64_t left = data->column_starts[cell.block];
        const double *value = values + cell.offset;
        for (int64_t i = top; i < top + data->row_size; i++)
            for (int64_t j = left; j < left + cell.width; j++, value++)
                y[transposed ? j : i] += *value * x[transposed ? i : j];
    }
}

static void multiply_by_rows(const void *source, const double *values, bool transposed,
                             const double *x, double *y)
{
    const spd_system *system = source;
    for (int64_t i = 0; i < system->order; i++)
        for (int64_t at = system->row_starts[i]; at < system->row_starts[i + 1]; at++) {
            const int64_t j = system->column_indices[at];
            y[transposed ? j : i] += values[at] * x[transposed ? i : j];
        }
}

static known_product make_product(const linear_map *map, host_product multiply, const void *source,
                                  bool transposed)
{
    const int64_t sides[] = {vesta_matrix_columns(map->matrix), vesta_matrix_rows(map->matrix)};
    known_product self = {.inputs = sides[transposed], .outputs = sides[!transposed]};
    double *x = allocate(self.inputs, sizeof *x);
    double *y = allocate(self.outputs, sizeof *y);
    uint64_t state = 1;
    for (int64_t i = 0; i < self.inputs; i++)
        x[i] = random_entry(&state);
    multiply(source, map->values, transposed, x, y);
    const int64_t unit = sizeof(double);
    self.buffers[0] = device_array(map->context, self.inputs * unit, x);
    self.buffers[1] = device_array(map->context, self.outputs * unit, NULL);
    self.buffers[2] = device_array(map->context, self.outputs * unit, y);
    self.x = vesta_device_buffer_data(self.buffers[0]);
    self.y = vesta_device_buffer_data(self.buffers[1]);
    self.expected = vesta_device_buffer_data(self.buffers[2]);
    free(x);
    free(y);
    return self;
}

static linear_map with_products(linear_map self, host_product multiply, const void *source)
{
    double *values = NULL;
    self.value_count = vesta_matrix_value_count(self.matrix);
    require(vesta_matrix_values(self.matrix, &values));
    self.values = download(self.context, self.value_count, values);
    for (int transposed = 0; transposed < 2; transposed++)
        self.products[transposed] = make_product(&self, multiply, source, transposed);
    return self;
}

linear_map linear_map_of_jacobian(const settings *chosen, vesta_context *context, const char *path,
                                  dataset *data)
{
    linear_map self = {chosen, path, context, .model = dataset_model(data, context)};
    require(vesta_model_linearize(self.model, &self.matrix, NULL));
    return with_products(self, multiply_by_cells, data);
}

linear_map linear_map_of_triangle(const settings *chosen, vesta_context *context, const char *path,
                                  const spd_system *system)
{
    const linear_map self = {chosen, path, context,
                             .matrix =
                                 matrix_of_rows(context, spd_system_rows(system), VESTA_GENERAL)};
    require(vesta_matrix_set_values(self.matrix, system->values, VESTA_MEMORY_HOST));
    return with_products(self, multiply_by_rows, system);
}

void linear_map_destroy(linear_map *self)
{
    for (int i = 0; i < 6; i++)
        vesta_device_buffer_destroy(self->products[i / 3].buffers[i % 3]);
    free(self->values);
    if (self->model)
        vesta_model_destroy(self->model);
    else
        vesta_matrix_destroy(self->matrix);
}

void multiply_by_operator(void *op, bool transposed, const double *x, double *y)
{
    require(transposed ? vesta_operator_multiply_transposed(op, 1, x, 1, y)
                       : vesta_operator_multiply(op, 1, x, 1, y));
}

void check_product(const linear_map *self, const char *name, bool transposed,
                   product_function multiply, void *user)
{
    const known_product *known = &self->products[transposed];
    double size = 0;
    double misfit = 0;
    require(vesta_vector_axpby(self->context, known->outputs, -1, known->expected, 0, known->y));
    require(vesta_vector_norm(self->context, known->outputs, VESTA_NORM_MAX, known->y, &size));
    multiply(user, transposed, known->x, known->y);
    require(vesta_vector_norm(self->context, known->outputs, VESTA_NORM_MAX, known->y, &misfit));
    if (!(misfit <= TOLERANCE * size))
        fail("%s, %s: the product is off by %g of its size", self->path, name, misfit / size);
}

void record_rate(const linear_map *self, const char *benchmark, const char *solver,
                 const char *method, int64_t bytes, const series *times)
{
    record_begin(self->chosen, benchmark, self->path, solver);
    record_device(self->context);
    record_text("method", method);
    record_count("bytes", bytes);
    record_series("total", times);
    record_end();
}

void measure_product(const linear_map *self, const char *solver, const char *method,
                     bool transposed, product_function multiply, void *user)
{
    const known_product *known = &self->products[transposed];
    check_product(self, method, transposed, multiply, user);
    series times = {0};
    while (settings_want_more(self->chosen, &times)) {
        const double start = now_milliseconds();
        for (int run = 0; run < BATCH; run++)
            multiply(user, transposed, known->x, known->y);
        require(vesta_context_synchronize(self->context));
        series_add(&times, (now_milliseconds() - start) / BATCH);
    }
    /* What no format can avoid: the values and x are read, and y is read and written. */
    const int64_t numbers = self->value_count + known->inputs + 2 * known->outputs;
    record_rate(self, transposed ? "transposed" : "product", solver, method,
                numbers * (int64_t)sizeof(double), &times);
}
