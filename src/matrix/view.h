/* Column ranges and CRS views, as operators see them. */
#pragma once

#include "backend/views.h"
#include "matrix/matrix.h"
#include "runtime/chunk_ring.h"
#include "vesta/view.h"

typedef struct view_part {
    column_range range;
    int64_t entries;
    crs_arrays crs;
    line_moves moves;
} view_part;

struct vesta_crs_view {
    const vesta_matrix *matrix;
    int part_count; /* The whole, or E and F. */
    view_part parts[2];
    bool straight;   /* Every part is. */
    chunk_ring ring; /* Unless straight. */
    arena memory;
};

/* The blocks must exist. */
column_range matrix_column_range(const vesta_matrix *self, int64_t first_block, int64_t blocks);

/* A device pattern of the cells in the range, over the same values. */
VESTA_NODISCARD vesta_status matrix_select_columns(const vesta_matrix *self, column_range range,
                                                   arena *device, block_pattern *part);

/* The same cells as lines, over the values of a view's part. */
VESTA_NODISCARD vesta_status matrix_select_lines(const vesta_matrix *self, column_range range,
                                                 arena *device, line_pattern *lines);

VESTA_NODISCARD vesta_status view_find_part(const vesta_crs_view *self, vesta_part name,
                                            const view_part **part);
