/* Block matrices in host memory, with seeded random values. They live in scratch memory. */
#pragma once

#include "vesta/matrix.h"

#include <stdbool.h>

typedef struct sample {
    const char *name;
    vesta_symmetry symmetry;
    bool singular; /* Without damping. */
    int64_t row_blocks;
    int64_t column_blocks;
    int64_t rows;
    int64_t columns;
    int64_t cells;
    int64_t value_count;
    int32_t *row_sizes;
    int32_t *column_sizes;
    int64_t *row_starts;    /* [row_blocks + 1] */
    int64_t *column_starts; /* [column_blocks + 1] */
    int64_t *row_cells;
    int32_t *cell_columns;
    int64_t *cell_offsets;
    bool scattered;  /* The cells lie in a random order, with gaps. */
    double *values;  /* NaN in the gaps and in the unused triangle. */
    int32_t *groups; /* Valid for a Schur method; NULL if the sample has no points. */
} sample;

/* To build one: add column blocks, then each row block followed by its cells, then finish. */
sample *sample_begin(const char *name, int64_t most_blocks, int64_t most_cells);
int32_t sample_add_column(sample *self, int32_t size);
void sample_add_row(sample *self, int32_t size);
void sample_add_cell(sample *self, int64_t column_block); /* Ignores one that the row has. */
void sample_finish(sample *self, bool scattered);

/* Draws new values. Those of a symmetric sample are diagonally dominant. */
void sample_randomize(sample *self);

/*
 * One triangle with the pattern of J'J. If `jacobian` is scattered, it also stores some cells of
 * the other triangle.
 */
sample *sample_symmetric(const sample *jacobian, vesta_symmetry symmetry);

/* Makes this column, and no other, the first to have a bad pivot under any ordering. */
void sample_spoil_column(const sample *self, int64_t column);

int64_t sample_block_of_column(const sample *self, int64_t column);

/* A cursor over every stored entry, those of the unused triangle included. */
typedef struct sample_entry {
    int64_t row;
    int64_t column;
    double *value; /* NULL past the last entry. */
    bool used;
    int64_t row_block;
    int64_t cell;
    int64_t within_cell;
} sample_entry;

sample_entry sample_first_entry(const sample *self);
void sample_next_entry(const sample *self, sample_entry *entry);

#define FOR_EACH_ENTRY(entry, self)                                                                \
    for (sample_entry entry = sample_first_entry(self); (entry).value;                             \
         sample_next_entry(self, &(entry)))
