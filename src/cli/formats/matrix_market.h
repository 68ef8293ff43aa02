/* Matrix Market files of real, integer or pattern entries. */
#pragma once

#include <stdbool.h>

#include "base/linkage.h"
#include "vesta/status.h"

BEGIN_C_LINKAGE

/*
 * A coordinate file gives CSR with rising columns and its duplicates summed; of a symmetric matrix
 * only the lower triangle is kept. An array file gives every entry, column by column.
 */
typedef struct market_matrix {
    int64_t rows;
    int64_t columns;
    int64_t entries;         /* The length of `values`. */
    bool symmetric;          /* Declared so, or found to equal its transpose. */
    int64_t *row_starts;     /* [rows + 1]; NULL for a dense matrix. */
    int32_t *column_indices; /* [entries]; NULL for a dense matrix. */
    double *values;
} market_matrix;

struct text;

/* Moves past the banner's first word, or else to the first data. Comments may come before it. */
bool matrix_market_find_banner(struct text *input);

/* On failure these leave `matrix` empty, and error_message() has the file, line and cause. */
VESTA_NODISCARD vesta_status matrix_market_read(const char *path, market_matrix *matrix);

/* Reads right-hand sides: a file of either kind that has `rows` rows, as a dense matrix. */
VESTA_NODISCARD vesta_status matrix_market_read_dense(const char *path, int64_t rows,
                                                      market_matrix *matrix);

/* Writes an array file from `values`, column by column. */
VESTA_NODISCARD vesta_status matrix_market_write(const char *path, int64_t rows, int64_t columns,
                                                 const double *values);
void matrix_market_release(market_matrix *matrix);

END_C_LINKAGE
