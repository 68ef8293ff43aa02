/* The groups of a model as host arrays, and plain formulas to check a model against. */
#pragma once

#include "vesta/vesta.h"

#include <stdbool.h>

enum {
    MOST_GROUPS = 12
};

/* Groups have the numbers here that they get in the model. */
typedef struct model_input {
    int32_t parameter_groups, residual_groups;
    vesta_parameter_group parameters[MOST_GROUPS];
    vesta_residual_group residuals[MOST_GROUPS];
} model_input;

/* These append a group and return it, for the caller to complete. */
vesta_parameter_group *input_add_parameters(model_input *self, const char *name,
                                            vesta_manifold manifold, int32_t size, int64_t count,
                                            const double *values);
vesta_residual_group *input_add_residuals(model_input *self, const char *name,
                                          const vesta_residual_kind *kind, int64_t count,
                                          const void *measurements);

vesta_model *input_create_model(const model_input *self, vesta_context *context);

int32_t step_size_of(vesta_manifold manifold, int32_t size);
int64_t input_value_count(const model_input *self, int32_t parameter_group);

/* The first column of a parameter group; that of one past the last is the number of columns. */
int64_t input_first_column(const model_input *self, int32_t parameter_group);

/* Bit k says that entry k of the block's step is held. */
uint32_t held_coordinates(const vesta_parameter_group *group, int64_t block);

double *fetch_values(vesta_model *model, const model_input *input, int32_t parameter_group);
double *fetch_residuals(vesta_model *model, const model_input *input, int32_t residual_group);
double fetch_cost(vesta_model *model);
vesta_model_report fetch_report(const vesta_model *model);

/* With the default options, which must converge. */
vesta_minimize_summary solve_model(vesta_model *model);

typedef struct linearization {
    int64_t rows, columns;
    double *jacobian; /* [rows][columns] */
    double *residuals;
} linearization;

linearization fetch_linearization(vesta_model *model, vesta_context *context);

/* The inverse of J'J without its zero rows and columns, which stay zero. */
double *linearization_covariance(const linearization *self);
