/* A bundle adjustment or a pose graph. In both, every row block of the Jacobian has two cells. */
#pragma once

#include "formats/bal.h"
#include "formats/g2o.h"
#include "vesta/model.h"

BEGIN_C_LINKAGE

typedef struct dataset {
    bool is_graph;
    bal_problem bundle;
    const vesta_residual_kind *camera; /* vesta_bal_reprojection(), unless it is replaced. */
    g2o_graph graph;
    struct problem *graph_problem;
    double huber_scale; /* 0 for no loss. */
    int64_t row_blocks;
    int64_t column_blocks;
    int32_t row_size;
    int64_t *column_starts;   /* [column_blocks + 1] */
    uint8_t *constant_blocks; /* [column_blocks] Marks a graph's first pose; NULL for a bundle. */
    double *solution;         /* Laid out as the file's parameters, which stay as they are. */
} dataset;

typedef struct dataset_cell {
    int32_t block;
    int32_t width;
    int64_t offset; /* Among the values of the model's Jacobian. */
} dataset_cell;

bool has_extension(const char *path, const char *extension);

/* A connected graph of poses if the name ends in .g2o, else a BAL file. */
dataset dataset_read(const char *path);
void dataset_release(dataset *self);

/* Reads the files at once, on the host's threads. Release each, and free the array. */
dataset *dataset_read_all(int count, char *const *paths);

/* Moves a bundle's scene by `shift` [3]. */
void dataset_shift(dataset *self, const double *shift);

/* A new model, at the file's parameters. */
vesta_model *dataset_model(const dataset *self, vesta_context *context);
void dataset_take_solution(dataset *self, vesta_model *model);

/* By a new model, so as not to rely on the solver that gave it. */
double dataset_solution_cost(const dataset *self, vesta_context *context);

/* `side` is 0 or 1. */
dataset_cell dataset_cell_of(const dataset *self, int64_t row_block, int side);

END_C_LINKAGE
