/* Cutting dense rows into pieces that fit the fronts of the other rows. */
#pragma once

#include "backend/front_plan.h"
#include "symbolic/plans/qr_dense_rows.h"

/* An entry of a dense row. */
typedef struct row_entry {
    int64_t source; /* among the matrix's values */
    int32_t column;
} row_entry;

/*
 * The row  weight (links below + entries - own link).  Links are numbered from 0. A dense row's
 * last piece has no link of its own, and has the row's right-hand side.
 */
typedef struct row_piece {
    double weight;
    int32_t row; /* that it was cut from */
    int32_t first_link, links_below;
    int32_t first_entry, entries;
    int32_t link;  /* or -1 */
    int32_t reach; /* How many of the row's entries its link sums. */
} row_piece;

typedef struct stretching {
    int32_t links, piece_count;
    row_piece *pieces;  /* [piece_count] */
    row_entry *entries; /* piece by piece, in the order of elimination */
    /*
     * The elimination with the links, which are the columns after the matrix's. It has only the
     * order, the pivots of each front, and the counts.
     */
    front_plan elimination;
} stretching;

/* The costs by which to order the other rows. Links make each front dearer. */
front_costs stretching_costs(const dense_rows *dense, front_costs costs);

/* `rest` is the elimination of the other rows. The result's arrays belong to `memory`. */
VESTA_NODISCARD vesta_status stretching_create(const dense_rows *dense, const front_plan *rest,
                                               arena *memory, stretching *result);
