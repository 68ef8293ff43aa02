/* A problem's matrix with known products, to check and time anything that multiplies by it. */
#pragma once

#include "common/dataset.h"
#include "common/settings.h"
#include "sparse/spd_system.h"

/* A x or A' x. */
typedef struct known_product {
    int64_t inputs, outputs;
    double *x, *y; /* On the device. */
    const double *expected;
    vesta_device_buffer *buffers[3];
} known_product;

typedef struct linear_map {
    const settings *chosen;
    const char *path;
    vesta_context *context;
    vesta_model *model; /* Owns the matrix if that is a Jacobian, and is NULL otherwise. */
    vesta_matrix *matrix;
    int64_t value_count;
    double *values;            /* In pageable memory. */
    known_product products[2]; /* A x, then A' x. */
} linear_map;

/* Queues y += A x, or y += A' x. */
typedef void (*product_function)(void *user, bool transposed, const double *x, double *y);

linear_map linear_map_of_jacobian(const settings *chosen, vesta_context *context, const char *path,
                                  dataset *data);
/* The lower triangle alone, as a general CSR matrix. */
linear_map linear_map_of_triangle(const settings *chosen, vesta_context *context, const char *path,
                                  const spd_system *system);
void linear_map_destroy(linear_map *self);

/* A product_function whose `user` is a vesta_operator. */
void multiply_by_operator(void *op, bool transposed, const double *x, double *y);

/* Exits unless the product is right. */
void check_product(const linear_map *self, const char *name, bool transposed,
                   product_function multiply, void *user);

/* Checks, times and records one product. */
void measure_product(const linear_map *self, const char *solver, const char *method,
                     bool transposed, product_function multiply, void *user);

/* Records a time with the rate at which `bytes` passed. */
void record_rate(const linear_map *self, const char *benchmark, const char *solver,
                 const char *method, int64_t bytes, const series *times);
