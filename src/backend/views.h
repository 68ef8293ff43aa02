/* Deriving one general pattern from another, and scalar CSR from that. No values are read. */
#pragma once

#include "backend/matrices.h"
#include "backend/vectors.h"

typedef struct column_range {
    int32_t first_block, blocks;
    int32_t first_column, columns;
    int32_t common_size; /* The size that all these blocks share, or 0. */
    int32_t widest;
} column_range;

/*
 * A line is one row of a cell. A matrix whose row blocks are single rows has lines for cells, and
 * with these packed in order its values are those of CSR. So the block operators serve views too.
 */
typedef struct line_pattern {
    block_pattern pattern;
    int64_t *sources; /* [cells] where each line starts among the original values */
} line_pattern;

typedef struct crs_arrays {
    int32_t index_bits;
    void *row_starts, *column_indices;
    double *values;
} crs_arrays;

/* Takes lines from the original values to their places in CSR. */
typedef struct line_moves {
    int64_t original_values;
    int32_t longest, mean_length; /* No line is longer than the first. */
    bool straight; /* CSR is the original values from `first_value` on, and there are no lists. */
    int64_t first_value;
    int64_t count;
    int64_t *from, *to; /* [count] by ascending `from`, where values arrive in chunks */
    int32_t *lengths;   /* [count] */
} line_moves;

/* The original values from `first` up to `end`. */
typedef struct value_chunk {
    const double *values;
    int64_t first, end;
} value_chunk;

typedef struct view_operations {
    /*
     * `part` comes with its dimensions, and with its `row_cells` and `column_starts` allocated. Its
     * cells keep their offsets, and are sorted within each row block.
     */
    vesta_status (*select_columns)(backend *self, const block_pattern *whole, column_range range,
                                   arena *device, block_pattern *part);

    /*
     * `lines` comes with its dimensions and `column_starts`, and with its `row_starts` and
     * `row_cells` allocated. It gets one offset more than it has cells: the count of its values.
     */
    vesta_status (*split_into_lines)(backend *self, const block_pattern *cells, arena *device,
                                     line_pattern *lines);

    /* Fills the two index arrays. */
    vesta_status (*write_indices)(backend *self, const block_pattern *lines, crs_arrays crs);

    /* `moves` comes with the fields before `straight`. */
    vesta_status (*plan_moves)(backend *self, const line_pattern *lines, arena *device,
                               line_moves *moves);

    /* Moves what lies in the chunk. A back end without streams gets all values in one. */
    vesta_status (*move_lines)(backend *self, const line_moves *moves, value_chunk chunk,
                               double *crs_values);
} view_operations;
