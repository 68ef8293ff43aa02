/* Gives a sample to the library in each of the layouts that it accepts. */
#pragma once

#include "sample.h"

/* Compressed entries are unsorted if the sample is scattered. Dense padding is NaN. */
typedef enum matrix_form {
    FORM_BLOCKS,
    FORM_CSR,
    FORM_CSC,
    FORM_CSR_64,
    FORM_CSC_64_BIT_STARTS,
    FORM_DENSE_COLUMNS,
    FORM_DENSE_ROWS,
    FORM_PADDED_COLUMNS,
    FORM_PADDED_ROWS,
    FORMS
} matrix_form;

const char *form_name(matrix_form form);
vesta_block_sparse_layout sample_layout(const sample *self);

/* A sample in one form, in scratch memory. Of the layouts, only that form's is set. */
typedef struct matrix_input {
    vesta_block_sparse_layout blocks;
    vesta_compressed_layout compressed;
    vesta_dense_layout dense;
    int64_t value_count;
    const double *values;
} matrix_input;

matrix_input sample_input(const sample *self, matrix_form form);

/* Sets no values. */
vesta_status input_create_matrix(const matrix_input *self, vesta_context *context,
                                 vesta_matrix **matrix);

/* The matrix holds the sample's values. */
vesta_matrix *sample_matrix(vesta_context *context, const sample *self, matrix_form form);
