/* A covariance for some pairs of blocks, and checking it against a dense inverse. */
#pragma once

#include "methods.h"
#include "vesta/covariance.h"

typedef struct pair_list {
    const int64_t *starts; /* [blocks + 1] NULL where each column is a block. */
    int64_t count;
    int32_t *rows, *columns;
} pair_list;

/* Each block with itself, and then `others` random pairs. */
pair_list marginals_and_others(const sample *matrix, matrix_form form, int64_t others);

vesta_covariance *covariance_for(const fixture *opened, const pair_list *pairs);
vesta_covariance_report covariance_report(const vesta_covariance *covariance);

/* Computes into host memory. */
double *covariance_values(vesta_covariance *covariance, vesta_status expected);

/* The whole inverse, with zeros for constant columns. */
double *oracle_inverse(const oracle *truth);

/*
 * The same from a QR factorization in long double, which does not square the condition. The damping
 * vector and the columns that are `held` constant may be NULL.
 */
double *inverse_by_qr(const sample *jacobian, const double *damping, const bool *held);

/*
 * Each entry must be right to 1e-9 of the product of its two standard deviations, and marginals
 * exactly symmetric. The pairs of an `undetermined` block, which may be NULL, must be NaN.
 */
void check_pairs(const pair_list *pairs, const double *values, int64_t order, const double *inverse,
                 const uint8_t *undetermined);
void check_pairs_within(double tolerance, const pair_list *pairs, const double *values,
                        int64_t order, const double *inverse, const uint8_t *undetermined);
