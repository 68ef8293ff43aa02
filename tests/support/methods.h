/* The methods under test, and the checks that every one of them must pass. */
#pragma once

#include "forms.h"
#include "oracle.h"
#include "served.h"

typedef struct method_case {
    vesta_method method; /* AUTO ends the table. */
    vesta_precision precision;
} method_case;

const method_case *method_cases(void);

#define FOR_EACH_METHOD(name)                                                                      \
    for (const method_case *(name) = method_cases(); (name)->method != VESTA_METHOD_AUTO; (name)++)

/* QR has a table of its own, since it takes no symmetric matrix and finds none indefinite. */
const method_case *qr_cases(void);

#define FOR_EACH_QR(name)                                                                          \
    for (const method_case *(name) = qr_cases(); (name)->method != VESTA_METHOD_AUTO; (name)++)

/* Each method in each precision, whether served or not. A negative method ends the list. */
const method_case *every_method(void);

bool is_schur(const method_case *method);
bool is_sparse(const method_case *method);
bool takes_dense_layouts(const method_case *method);
bool may_use_tf32(const method_case *method, int64_t columns);
vesta_solver_options solver_options(vesta_method method, vesta_precision precision);
vesta_solver_options method_options(const method_case *method);

/* A sample, and the library's matrix and solver for it. */
typedef struct fixture {
    const sample *sample;
    vesta_solver_options options;
    vesta_matrix *matrix;
    vesta_solver *solver;
} fixture;

void describe_fixture(const sample *matrix, matrix_form form, vesta_solver_options options);

/* Also describes the case. */
fixture fixture_open(vesta_context *context, const sample *matrix, matrix_form form,
                     vesta_solver_options options);
void fixture_close(fixture *self);
vesta_solver_report fixture_report(const fixture *self);

/* Solves for one residual vector in host memory. */
double *fixture_solve(const fixture *self, const double *b);

/* The largest difference from the true solution that the fixture's precision excuses. */
double fixture_tolerance(const fixture *self);

void check_solution(const fixture *self, const oracle *truth, const double *b,
                    vesta_right_side side, const double *x);

/* Checks a solve for a random residual, and any log-determinant, with the current factor. */
void check_factor(const fixture *self, const oracle *truth);

/* Opens, factors, checks and closes. `truth` was made with `damping` and the options' constants. */
void check_method(vesta_context *context, const oracle *truth, const vesta_damping *damping,
                  matrix_form form, vesta_solver_options options);

/* A vector in host memory with entries from 0.5 to 1.5 in size and of either sign. */
vesta_damping random_damping(int64_t columns);
