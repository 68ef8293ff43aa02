/*
 * Many systems with one pattern. A team takes one system at a time from its values to its solution:
 * a block of threads on the GPU, and one thread on the CPU. The work is in formulas/batch/.
 */
#pragma once

#include "backend/front_plan.h"

/* A `front` of the analysis, whose children are `batch_child`ren. */
typedef struct batch_front {
    int32_t panel;
    int32_t update; /* Where its update matrix starts in a workspace: a packed lower triangle. */
    int32_t boundary, first_pivot, pivots, rows, first_child, child_count;
} batch_front;

/* What a front needs to gather the update matrix of a child. */
typedef struct __attribute__((aligned(16))) batch_child {
    int32_t update, order; /* Where the matrix starts, and its order. */
    int32_t rows;          /* Where the child's part of the plan's `child_rows` starts. */
} batch_child;

/* Fronts of one depth in the tree, which do not depend on each other. */
typedef struct batch_wave {
    int32_t first, end;
    bool whole_team; /* Whether the team takes them one by one, or else splits into groups. */
} batch_wave;

typedef struct __attribute__((aligned(8))) index_pair {
    int32_t first, second;
} index_pair;

typedef struct pair_lists {
    int32_t *starts; /* [lists + 1] */
    index_pair *pairs;
} pair_lists;

/* H is A or J'J. It is factored by the multifrontal method, as backend/front_plan.h describes. */
typedef struct batch_plan {
    int32_t rows, columns, value_count;
    bool symmetric;
    int32_t longest_sum; /* The most entries in a column of A or J. */

    /* Each entry of a row or a column: its column or row, and its place among the values. */
    pair_lists by_row;    /* Of A, both triangles. */
    pair_lists by_column; /* Of J only. */

    /*
     * For each entry of the factor, the places of the values whose products add up to it in J'J. A
     * pair stands for `lines` products, each `line_stride` after the last. Of A, it has one place.
     */
    pair_lists terms;
    int32_t lines, line_stride;
    int32_t *diagonal_places; /* [columns] in the factor */

    int32_t factor_entries, update_entries, wave_count;
    int32_t most_groups; /* How many groups the widest wave can keep busy. */
    batch_wave *waves;   /* From the deepest to the roots. */
    batch_front *fronts; /* wave by wave */
    batch_child *children;
    int32_t *child_rows; /* For each row of the parent, that of the update matrix, or -1. */
    int32_t *boundary_rows, *order;
} batch_plan;

typedef struct batch_outcome {
    vesta_status status;
    int32_t column; /* With VESTA_NOT_POSITIVE_DEFINITE; else -1. */
} batch_outcome;

/* What each system keeps, and each team works in. */
typedef struct batch_storage {
    int64_t systems;
    const double *values;       /* [systems][value_count] */
    double *factors;            /* [systems][factor_entries] L, with its diagonal inverted */
    double *diagonals, *shifts; /* [systems][columns] Those of H, and the squared dampings. */
    batch_outcome *factored;    /* [systems] */
    batch_outcome *solved;      /* [systems] */
    double *workspaces;         /* [teams][workspace_entries()] */
} batch_storage;

typedef enum batch_task {
    /* Leaves the column at -1 for a system that only BATCH_EXAMINE can accept or refuse. */
    BATCH_FACTOR,
    BATCH_EXAMINE,
    BATCH_SOLVE,
    BATCH_MULTIPLY
} batch_task;

typedef struct batch_job {
    batch_plan plan;
    batch_storage storage;

    /* To factor. Each may be NULL, and `vectors` may be the storage's shifts. */
    const double *vectors, *alphas, *betas;

    /* To solve or multiply, `count` vectors of each system. */
    int64_t count;
    bool takes_residuals; /* Whether an input is the b of min |J x - b|. */
    const double *input;
    double *output;
} batch_job;

typedef struct batch_operations {
    front_costs costs; /* of one system */

    /* How many teams work at once. More systems never get fewer. */
    int64_t (*teams)(const backend *self, const batch_plan *plan, int64_t systems);

    /* Queues a task for every system. A system's result does not depend on the others. */
    vesta_status (*run)(backend *self, batch_task task, const batch_job *job);
} batch_operations;
