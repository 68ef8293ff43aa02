/* A program written for version 0.1: the line through three points, and its variances. */
#include <stdio.h>
#include <vesta/vesta.h>

#define TRY(call)                                                                                  \
    if ((call) != VESTA_OK)                                                                        \
    return fprintf(stderr, "%s: %s\n", #call, vesta_error_message()), 1

int main(void)
{
    vesta_context_options where;
    vesta_context_options_init(&where, sizeof where);
    where.backend = VESTA_BACKEND_CPU;
    vesta_context *context = NULL;
    TRY(vesta_context_create(&where, &context));

    vesta_dense_layout layout;
    vesta_dense_layout_init(&layout, sizeof layout);
    layout.rows = 3;
    layout.columns = 2;
    const double jacobian[] = {1, 1, 1, -1, 0, 1};
    vesta_matrix *matrix = NULL;
    TRY(vesta_matrix_create_dense(context, &layout, &matrix));
    TRY(vesta_matrix_set_values(matrix, jacobian, VESTA_MEMORY_HOST));

    vesta_solver_options how;
    vesta_solver_options_init(&how, sizeof how);
    how.method = VESTA_METHOD_DENSE_CHOLESKY;
    vesta_solver *solver = NULL;
    const double b[] = {1, 3, 5};
    double x[2];
    TRY(vesta_solver_analyze(matrix, &how, &solver));
    TRY(vesta_solver_factor(solver, NULL));
    TRY(vesta_solver_solve(solver, b, x, NULL));

    vesta_solver_report report;
    vesta_solver_report_init(&report, sizeof report);
    TRY(vesta_solver_get_report(solver, &report));

    vesta_covariance *covariance = NULL;
    double variances[2];
    TRY(vesta_covariance_analyze(solver, NULL, &covariance));
    TRY(vesta_covariance_compute(covariance, variances, VESTA_MEMORY_HOST));
    printf("%s %.3f %.3f %.3f %.3f\n", vesta_method_name(report.method), x[0], x[1], variances[0],
           variances[1]);

    vesta_covariance_destroy(covariance);
    vesta_solver_destroy(solver);
    vesta_matrix_destroy(matrix);
    vesta_context_destroy(context);
    return 0;
}
