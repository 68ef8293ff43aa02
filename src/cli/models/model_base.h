/* What the models share. Each embeds a `model` as its first member. */
#pragma once

#include <stdbool.h>

#include "models/kernels.h"
#include "models/model.h"
#include "vesta/buffer.h"

enum {
    MODEL_MOST_BUFFERS = 5,
    MODEL_PARALLEL_ITEMS = 2048 /* With fewer, waking the threads costs more than it saves. */
};

struct model {
    vesta_context *context;
    bool on_device;
    int32_t threads;
    int64_t max_grid_blocks;
    vesta_problem problem;
    double *parameters;
    vesta_device_buffer *evaluation; /* For model_evaluate(): parameters, residuals and costs. */
    vesta_device_buffer *buffers[MODEL_MOST_BUFFERS];
    int32_t buffer_count;
    /* Count the parameters from nearby origins, and from the world's again. */
    vesta_status (*localize)(model *self);
    bool (*globalize)(model *self); /* Returns whether its rounding calls for a new cost. */
    void (*release)(model *self);   /* Frees what the embedding model holds; may be NULL. */
};

/* `self` starts as zeros. The callbacks get it as their `user`. */
VESTA_NODISCARD vesta_status model_init(model *self, vesta_context *context, double *parameters,
                                        int64_t parameter_count);

/* How many host threads to use for a loop over `items`. */
int model_threads(const model *self, int64_t items);

launch_site model_launch_site(const model *self, void *stream);

/* Gives device memory that lasts as long as the model. */
VESTA_NODISCARD vesta_status model_allocate(model *self, int64_t bytes, void **result);

/* Gives a host array as the context's work can read it: a copy on a device, and else itself. */
VESTA_NODISCARD vesta_status model_share(model *self, const void *array, int64_t bytes,
                                         const void **result);

/* Makes the Jacobian, giving each row block of `layout` two cells and `row_size` rows. */
VESTA_NODISCARD vesta_status model_create_jacobian(model *self, vesta_block_sparse_layout layout,
                                                   int32_t row_size);
