/* A bundle adjustment or a pose graph. In both, every row block of the Jacobian has two cells. */
#pragma once

#include "models/bundle.h"
#include "models/pose_graph.h"

typedef struct dataset {
    bool is_graph;
    bal_problem bundle;
    g2o_graph graph;
    int64_t row_blocks;
    int64_t column_blocks;
    int32_t row_size;
    int64_t *column_starts; /* [column_blocks + 1] */
    int64_t parameter_count;
    double *start; /* The file's parameters, which a solve overwrites. */
} dataset;

typedef struct dataset_cell {
    int32_t block;
    int32_t width;
    int64_t offset; /* Among the values of the model's Jacobian. */
} dataset_cell;

bool has_extension(const char *path, const char *extension);

/* A pose graph if the name ends in .g2o, else a BAL file. */
dataset dataset_read(const char *path);
void dataset_release(dataset *self);

void dataset_restart(dataset *self);
model *dataset_model(dataset *self, vesta_context *context);

/* `side` is 0 or 1. */
dataset_cell dataset_cell_of(const dataset *self, int64_t row_block, int side);
