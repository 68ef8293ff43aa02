/* Each direct method once on each kind of input: short enough for compute-sanitizer's racecheck. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

static void visit(vesta_context *context, const sample *matrix, matrix_form form)
{
    const vesta_damping damping = random_damping(matrix->columns);
    const oracle truth = oracle_make(matrix, &damping, NULL);
    FOR_EACH_METHOD (method)
        if (form < FORM_DENSE_COLUMNS || takes_dense_layouts(method))
            check_method(context, &truth, &damping, form, method_options(method));
    if (matrix->symmetry != VESTA_GENERAL)
        return;
    FOR_EACH_QR (method)
        if (form < FORM_DENSE_COLUMNS || method->method == VESTA_METHOD_DENSE_QR)
            check_method(context, &truth, &damping, form, method_options(method));
}

Test(tour, every_direct_method_on_every_kind_of_input)
{
    const bundle_recipe bundle = {"2x3x9",
                                  .points = 30,
                                  .cameras = 9,
                                  .row_size = {2, 2},
                                  .point_size = {3, 3},
                                  .camera_size = {9, 9},
                                  .track = {2, 5}};
    const graph_recipe grid = {"6x6 grid", GRAPH_GRID, .poses = 49, .width = 7, .size = {6, 6}};
    vesta_context *context = test_context();
    visit(context, bundle_sample(&bundle), FORM_BLOCKS);
    visit(context, mixed_sample(VESTA_GENERAL), FORM_BLOCKS);
    visit(context, sample_symmetric(graph_sample(&grid), VESTA_SYMMETRIC_LOWER), FORM_BLOCKS);
    visit(context, mixed_sample(VESTA_SYMMETRIC_UPPER), FORM_CSR);
    visit(context, dense_sample(1100, 20), FORM_PADDED_ROWS);
    finish_context(context);
}
