/*
 * The static plan of a multifrontal QR factorization: integers only, run by any back end.
 *
 * A front is a triangle on top of a stack of rows, and Householder reflectors fold the stack into
 * the triangle. Its columns are its pivots, which are consecutive steps of the elimination, and
 * then its boundary. The stack is sorted by each row's first entry and cut into chunks, which store
 * nothing to the left of that staircase:
 *
 *      d . . | . . .      The triangle starts as the damping d of each pivot, which may be zero,
 *        d . | . . .      and ends as rows of R. So a dependent column needs no change of plan:
 *          d | . . .      its reflectors are skipped, and its row of R stays empty.
 *            | x x x      Over the boundary it starts with any rows that fit,
 *            |   x x      and ends as rows for the parent.
 *      x x x | x x x      Chunk 0, which ends as the reflectors that cleared it.
 *        x x | x x x
 *            | x x x      Chunk 1
 *
 * A front with few rows has a triangle over its pivots only, and hands on what is left of its
 * stack. A front without pivots only shrinks some rows of a tall front, beside others like it.
 *
 * Every row is row-major in one array, the storage, and has a slot in the vectors that Q acts on.
 *
 * A dense row is stretched: cut into pieces, which are tied together by extra unknowns, the links
 * (symbolic/plans/qr_stretching.c). Links are columns after the matrix's, and are never dependent.
 *
 * For the method, see Davis, "Algorithm 915, SuiteSparseQR: multifrontal multithreaded rank-
 * revealing sparse QR factorization" (2011).
 */
#pragma once

#include "backend/matrices.h"
#include "backend/vectors.h"
#include "vesta/solver.h"

enum {
    QR_STRIP = 16,   /* Columns whose reflectors are applied together, as  I - V T V'. */
    QR_ALIGNMENT = 4 /* Rows are padded to whole 16-byte pieces in either precision. */
};

typedef struct qr_front {
    int64_t triangle;     /* where it starts in the storage */
    int32_t first_column; /* in the plan's `steps` and `places` */
    int32_t first_slot;   /* of the triangle's rows; those of the stack follow */
    int32_t columns, pivots;
    int32_t reflectors;          /* The rows of the triangle: `columns` or `pivots`. */
    int32_t first_chunk, chunks; /* At least one, which starts at strip 0. */
    int32_t parent;              /* -1 for a root, which has no boundary */
} qr_front;

/* Under its rows lie those of each strip's T. */
typedef struct qr_chunk {
    int64_t values;
    int32_t front, first_slot, rows, first_strip;
} qr_chunk;

/* Where a row goes. Its entry in column j of its new front is at origin + j in the storage. */
typedef struct qr_destination {
    int64_t origin;
    int32_t slot;
    int32_t first; /* Its first column in the front that it leaves. */
} qr_destination;

/*
 * One strip of one chunk: takes the reflectors of the strips to its left, then makes its own. It
 * follows those strips, the same strip of the chunk above, and the front's children.
 */
typedef struct qr_task {
    int32_t chunk, strip;
} qr_task;

/* One number of a piece of a dense row. */
typedef struct qr_piece_entry {
    int64_t target, seat; /* In the storage: with the other rows, and in the triangle. */
    int64_t source; /* Among the matrix's values; -1 for a link, whose entry is the weight alone. */
    double weight;
    int32_t step;
    int32_t head; /* The piece's first entry, or -1 if it may never start in the triangle. */
} qr_piece_entry;

typedef struct qr_plan {
    int32_t rows, columns, front_count, chunk_count, column_count, slot_count, levels;
    int32_t task_count, waves;
    int32_t step_count;           /* The columns, and the links. */
    vesta_ordering ordering;      /* The one that was used. */
    int64_t entries;              /* of the storage */
    int64_t nonzeros;             /* of R, without the zeros that amalgamation adds */
    double flops;                 /* with those zeros */
    qr_front *fronts;             /* [front_count] children before parents */
    qr_chunk *chunks;             /* [chunk_count] */
    int32_t *steps;               /* [column_count] each front's columns, ascending */
    int32_t *places;              /* [column_count] a boundary's columns as those of the parent */
    qr_destination *destinations; /* [slot_count] set for the rows that go to a parent */
    qr_destination *inputs;       /* [rows] of the matrix */
    int32_t *input_fronts;        /* [rows] -1 for a dense row, or one without entries */
    int32_t *column_steps;        /* [step_count] the step of each column, and then of each link */
    int64_t *diagonals;           /* [step_count] where each step's pivot lies in the storage */
    qr_task *tasks;               /* [task_count] in waves, each of which needs only earlier ones */
    int32_t *wave_starts;         /* [waves + 1] */

    /* Zeros unless rows are stretched. A dense row's input is its last piece. */
    int32_t longest_dense_row, piece_entry_count;
    qr_piece_entry *piece_entries;
    double *row_weights;   /* [rows] by which each row's input is multiplied */
    double log_of_weights; /* What the pieces' weights add to the logarithm of R's determinant. */
} qr_plan;
