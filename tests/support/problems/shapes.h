/* Jacobians with the patterns of bundle adjustment, of pose graphs and of dense fitting. */
#pragma once

#include "sample.h"

/* An inclusive range from which each size is drawn. */
typedef struct size_range {
    int32_t least;
    int32_t most;
} size_range;

typedef struct bundle_recipe {
    const char *name;
    int32_t points;
    int32_t cameras;
    int32_t intrinsics; /* Blocks that the cameras share: a third cell in each row. */
    size_range row_size;
    size_range point_size;
    size_range camera_size;
    size_range intrinsics_size; /* That of the cameras, if 0. */
    size_range track;           /* Observations of a point. More than `cameras` repeats some. */
    int32_t long_track;         /* Observations of the first point, if not 0. */
    bool priors;        /* Rows with one block alone, rows that join two cameras, an empty row. */
    bool unused_blocks; /* A point and a camera that no row mentions. */
    bool scattered;     /* Blocks, rows, cells and values in no order. */
} bundle_recipe;

typedef enum graph_shape {
    GRAPH_DIAGONAL,
    GRAPH_CHAIN,
    GRAPH_LOOPS,  /* A chain with as many random edges again. */
    GRAPH_ARROWS, /* The first pose of each `width` is joined to the others. */
    GRAPH_FOREST, /* Random trees of `width` poses. */
    GRAPH_GRID,   /* `width` poses wide. */
    GRAPH_CLIQUE, /* Every pair. */
    GRAPH_FAN_IN  /* Each pose is joined to a few of the last `width`, which form a clique. */
} graph_shape;

typedef struct graph_recipe {
    const char *name;
    graph_shape shape;
    int32_t poses;
    int32_t width;
    size_range size;
    bool scattered;
} graph_recipe;

sample *bundle_sample(const bundle_recipe *recipe);
sample *graph_sample(const graph_recipe *recipe);
sample *dense_sample(int32_t rows, int32_t columns);

/* A tridiagonal matrix with a heavy diagonal, above some rows of ones. */
sample *tridiagonal_sample(int32_t order, int32_t rows_of_ones);

/* Of rank 4 in 6 columns, though the pivots of QR in the natural order show 5. */
sample *hidden_dependence_sample(void);

/* Small and irregular: for tests of behaviour, where the pattern is not the subject. */
sample *mixed_sample(vesta_symmetry symmetry);
