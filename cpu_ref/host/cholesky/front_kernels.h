/*
 * The arithmetic of a Cholesky factorization on column-major tiles, for one thread. There is a
 * table for each precision and vector unit, and nothing outside the tables knows either.
 */
#pragma once

#include "host/runtime/host.h"

BEGIN_C_LINKAGE

/* Entry (i, j) is values[origin + i + j * leading]. The origin itself may lie outside the array. */
typedef struct tile_view {
    void *values;
    int64_t origin, leading;
} tile_view;

/*
 * target(i, j) -= the sum over k in `depth` of panel(i, k) panel(j, k), for i >= j in the ranges.
 * The rows start at the first column, or else lie below the last. Entries a little above the
 * diagonal may be overwritten.
 */
typedef struct tile_product {
    tile_view panel, target;
    index_range rows, columns, depth;
    bool overwrites; /* Takes the target to be zero, and does not read it. */
} tile_product;

/* target(map[i], map[j]) += update(i, j), for i >= j in the ranges. The map ascends. */
typedef struct tile_sum {
    tile_view update, target;
    index_range rows, columns;
    const int32_t *map;
} tile_sum;

typedef struct front_cell {
    int32_t row_block, cell;
} front_cell;

/* What is to be factored: the pattern's values plus diag(shift), scaled in FP32. */
typedef struct sparse_input {
    const block_pattern *pattern;
    const front_plan *plan;
    const double *values, *shift, *scales;
} sparse_input;

/* Some vectors, with a row for each step. The width is a multiple of every unit's lanes. */
typedef struct step_rows {
    double *values;
    int64_t width;
    const int32_t *boundary_rows; /* the plan's */
} step_rows;

typedef struct front_kernels {
    int32_t entry_bytes;

    void (*subtract_product)(const tile_product *product);

    /*
     * Turns some rows of `columns`, from which all earlier columns were subtracted, into rows of L.
     * The rows start at the first column, or else lie below the last, whose rows are done. Returns
     * the first column with a bad pivot, or -1.
     */
    int32_t (*factor_columns)(tile_view panel, index_range rows, index_range columns);

    void (*add_update)(const tile_sum *sum);
    /* `cells` lists every cell of the input, in the order in which they will be wanted. */
    void (*add_cells)(const sparse_input *input, const front_cell *cells, index_range range,
                      void *factor);
    void (*add_shift)(const sparse_input *input, const front *self, void *factor);

    /*
     * With L1 the pivots' rows of a panel and L2 the rest, on FP64 vectors:
     * forward:   v1 = inverse(L1) v1,  v2 -= L2 v1;      backward:  v1 = inverse(L1') (v1 - L2'
     * v2).
     */
    void (*forward)(const front *self, const void *factor, vector_panel vectors);
    void (*backward)(const front *self, const void *factor, vector_panel vectors);

    /* Either of those for many vectors, on the front's rows where they lie among all. */
    void (*sweep_rows)(const front *self, const void *factor, bool backward, step_rows work);

    void (*log_pivots)(const front *self, const void *factor, double *logarithms);
} front_kernels;

/* FP64, then FP32. */
extern const front_kernels portable_front_kernels[2];
#ifdef __x86_64__
extern const front_kernels avx2_front_kernels[2];
extern const front_kernels avx512_front_kernels[2];
#endif

/* The fastest table that this processor can run. */
const front_kernels *choose_front_kernels(vesta_precision precision);

END_C_LINKAGE
