/* The sparse benchmark's input: the lower triangle of a positive definite matrix, and a b. */
#pragma once

#include "common/measure.h"

typedef struct spd_system {
    int64_t order;
    double *b;

    /* CSR with rising columns, which is also CSC of the upper triangle. */
    int64_t entries;
    int32_t *row_starts;
    int32_t *column_indices;
    double *values;

    /* The same matrix in blocks, with packed cells. `blocks` is 0 for a Matrix Market file. */
    int64_t blocks;
    int64_t cells;
    int64_t block_value_count;
    int32_t *block_sizes;
    int64_t *row_cells;
    int32_t *cell_columns;
    double *block_values;
} spd_system;

/*
 * A .mtx file gives its matrix. A pose graph or a BAL file gives J'J + I for a random J with its
 * pattern, or if `reduced` a diagonally dominant matrix with the pattern of its camera system.
 */
spd_system spd_system_read(const char *path, bool reduced);

/* Ties one unknown in a hundred to a neighbour, this many times as stiffly as its diagonal. */
void spd_system_stiffen(const spd_system *self, double stiffness);

/* A small matrix on a square grid, for a solver to load its code on before it is timed. */
spd_system spd_system_for_warming(void);
void spd_system_release(spd_system *self);

/* Its CSR arrays, which stay in host memory. */
vesta_crs_arrays spd_system_rows(const spd_system *self);

/* |A x - b| / (|A| |x| + |b|) in the maximum norm. */
double spd_system_backward_error(const spd_system *self, const double *x);
