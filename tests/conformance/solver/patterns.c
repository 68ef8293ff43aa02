/* Every method gives the right answer for every pattern and layout. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

/* Past this order a test of a method that factors the whole matrix densely is slow. */
enum {
    LARGEST_DENSE_CHOLESKY = 1200
};

static void check_every_method(vesta_context *context, const sample *matrix, matrix_form form,
                               bool damped)
{
    const vesta_damping vector = random_damping(matrix->columns);
    const vesta_damping *damping = damped || matrix->singular ? &vector : NULL;
    const oracle truth = oracle_make(matrix, damping, NULL);
    FOR_EACH_METHOD (method) {
        if (method->method == VESTA_METHOD_DENSE_CHOLESKY &&
            matrix->columns > LARGEST_DENSE_CHOLESKY)
            continue;
        if (!takes_dense_layouts(method) && form >= FORM_DENSE_COLUMNS)
            continue;
        vesta_solver_options options = method_options(method);
        check_method(context, &truth, damping, form, options);
        options.elimination_groups = matrix->groups;
        if (is_schur(method) && matrix->groups && form == FORM_BLOCKS)
            check_method(context, &truth, damping, form, options);
    }
    DECLARE(vesta_solver_options, automatic);
    check_method(context, &truth, damping, form, automatic);
}

static void check_with_its_normal_equations(vesta_context *context, const sample *jacobian,
                                            int variant)
{
    const vesta_symmetry triangle = variant % 2 ? VESTA_SYMMETRIC_UPPER : VESTA_SYMMETRIC_LOWER;
    check_every_method(context, jacobian, FORM_BLOCKS, true);
    check_every_method(context, sample_symmetric(jacobian, triangle), FORM_BLOCKS, false);
}

static void check_bundles(const bundle_recipe *recipes, int count)
{
    vesta_context *context = test_context();
    for (int i = 0; i < count; i++)
        check_with_its_normal_equations(context, bundle_sample(&recipes[i]), i);
    finish_context(context);
}

Test(patterns, dense_in_both_orders_and_triangles)
{
    static const int32_t sizes[][2] = {{1, 1}, {9, 1}, {3, 8}, {50, 17}, {200, 67}};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(sizes); i++) {
        const sample *general = dense_sample(sizes[i][0], sizes[i][1]);
        for (matrix_form form = FORM_DENSE_COLUMNS; form < FORMS; form++) {
            check_every_method(context, general, form, form % 2);
            for (vesta_symmetry side = VESTA_SYMMETRIC_LOWER; side <= VESTA_SYMMETRIC_UPPER; side++)
                check_every_method(context, sample_symmetric(general, side), form, i % 2);
        }
    }
    finish_context(context);
}

Test(patterns, compressed_by_rows_and_columns_unsorted)
{
    vesta_context *context = test_context();
    for (matrix_form form = FORM_CSR; form < FORM_DENSE_COLUMNS; form++)
        for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_UPPER; side++)
            check_every_method(context, mixed_sample(side), form, (form + side) % 2);
    const graph_recipe poses = {"sorted poses", GRAPH_LOOPS, .poses = 20, .size = {3, 3}};
    check_every_method(context, graph_sample(&poses), FORM_CSR, false);
    check_every_method(context, sample_symmetric(graph_sample(&poses), VESTA_SYMMETRIC_LOWER),
                       FORM_CSC, false);
    finish_context(context);
}

#define UNIFORM(row, point, camera)                                                                \
    .row_size = {row, row}, .point_size = {point, point}, .camera_size = {camera, camera}

Test(patterns, bundles_of_the_common_sizes)
{
    static const bundle_recipe recipes[] = {
        {"2x3x9", .points = 40, .cameras = 6, UNIFORM(2, 3, 9), .track = {2, 5}},
        {"2x3x6", .points = 40, .cameras = 7, UNIFORM(2, 3, 6), .track = {2, 5}},
        {"scattered 2x3x9", .points = 30, .cameras = 5, UNIFORM(2, 3, 9), .track = {1, 7},
         .unused_blocks = true, .scattered = true},
        {"2x3x6 with intrinsics", .points = 30, .cameras = 5, .intrinsics = 2, UNIFORM(2, 3, 6),
         .track = {2, 4}},
        {"2x3x9 with priors", .points = 20, .cameras = 4, UNIFORM(2, 3, 9), .track = {0, 4},
         .priors = true},
        {"2x1x6", .points = 35, .cameras = 4, UNIFORM(2, 1, 6), .track = {2, 4}},
        {"more cameras than points", .points = 4, .cameras = 12, UNIFORM(2, 3, 9),
         .track = {9, 12}},
    };
    check_bundles(recipes, LENGTH(recipes));
}

Test(patterns, bundles_of_mixed_sizes)
{
    bundle_recipe recipes[10];
    for (int i = 0; i < LENGTH(recipes); i++)
        recipes[i] = (bundle_recipe){"sizes 1 to 10",
                                     .points = (int32_t)random_integer(1, 14),
                                     .cameras = (int32_t)random_integer(1, 6),
                                     .intrinsics = i % 3,
                                     .row_size = {1, 10},
                                     .point_size = {1, 10},
                                     .camera_size = {1, 10},
                                     .track = {0, 5},
                                     .priors = i % 4 != 3,
                                     .unused_blocks = i % 5 == 1,
                                     .scattered = i > 1};
    recipes[8].name = recipes[9].name = "sizes past 16";
    recipes[8].camera_size = (size_range){15, 37};
    recipes[9].points = 5;
    recipes[9].point_size = recipes[9].row_size = (size_range){14, 35};
    check_bundles(recipes, LENGTH(recipes));
}

Test(patterns, very_long_columns_and_tracks)
{
    const int32_t scale = current_target() == TARGET_EMULATOR ? 1 : 4;
    const bundle_recipe recipes[] = {
        {"long columns", .points = 1100 * scale, .cameras = 2, UNIFORM(2, 3, 9), .track = {2, 2}},
        {"long mixed columns", .points = 700 * scale, .cameras = 2, .intrinsics = 1,
         .row_size = {1, 2}, .point_size = {1, 2}, .camera_size = {2, 4}, .track = {1, 2},
         .scattered = true},
        {"long track", .points = 20, .cameras = 70 * scale, UNIFORM(2, 3, 2), .track = {2, 6},
         .long_track = 70 * scale},
        {"long track of repeats", .points = 10, .cameras = 5, UNIFORM(2, 3, 9), .track = {2, 4},
         .long_track = 150 * scale},
    };
    check_bundles(recipes, LENGTH(recipes));
}

Test(patterns, poses_with_intrinsics)
{
    /* Only the CPU needs thousands of rows before it treats a block as shared. */
    const int32_t points = current_target() == TARGET_EMULATOR ? 6 : 60;
    const bundle_recipe recipes[] = {
        {"own intrinsics", .points = 30, .cameras = 4, .intrinsics = 4, UNIFORM(2, 3, 6),
         .intrinsics_size = {3, 5}, .track = {2, 4}},
        {"shared intrinsics", .points = 12, .cameras = 5, .intrinsics = 1, UNIFORM(2, 3, 6),
         .intrinsics_size = {12, 12}, .track = {2, 4}, .priors = true},
        {"one block in many rows", .points = points, .cameras = 8, .intrinsics = 1,
         UNIFORM(2, 3, 6), .intrinsics_size = {8, 8}, .track = {30, 45}},
        {"two among priors", .points = points, .cameras = 14, .intrinsics = 2, UNIFORM(2, 3, 3),
         .intrinsics_size = {4, 4}, .track = {70, 80}, .priors = true, .scattered = true},
        {"wide, with rows of any height", .points = 25, .cameras = 3, .intrinsics = 1,
         .row_size = {1, 7}, .point_size = {2, 6}, .camera_size = {7, 11},
         .intrinsics_size = {16, 16}, .track = {2, 3}, .scattered = true},
        {"one in over 16,384 rows", .points = 170, .cameras = 7, .intrinsics = 1, UNIFORM(1, 1, 2),
         .track = {98, 102}, .scattered = true},
    };
    check_bundles(recipes, LENGTH(recipes));
}

Test(patterns, many_long_tracks)
{
    static const bundle_recipe recipes[] = {
        {"alike", .points = 21, .cameras = 36, UNIFORM(2, 3, 2), .track = {30, 36}},
        {"alike, of mixed sizes", .points = 40, .cameras = 40, .intrinsics = 1, .row_size = {1, 3},
         .point_size = {1, 4}, .camera_size = {1, 3}, .track = {20, 40}, .priors = true,
         .scattered = true},
        {"unlike", .points = 18, .cameras = 110, UNIFORM(2, 3, 1), .track = {32, 34},
         .unused_blocks = true},
    };
    check_bundles(recipes, LENGTH(recipes));
}

Test(patterns, pose_graphs)
{
    static const graph_recipe recipes[] = {
        {"3x3 loops", GRAPH_LOOPS, .poses = 40, .size = {3, 3}},
        {"6x6 loops", GRAPH_LOOPS, .poses = 20, .size = {6, 6}, .scattered = true},
        {"7x7 grid", GRAPH_GRID, .poses = 16, .width = 4, .size = {7, 7}},
        {"mixed loops", GRAPH_LOOPS, .poses = 25, .size = {1, 10}, .scattered = true},
    };
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(recipes); i++)
        check_with_its_normal_equations(context, graph_sample(&recipes[i]), i);
    finish_context(context);
}

Test(patterns, special_shapes)
{
    static const graph_recipe recipes[] = {
        {"1 x 1", GRAPH_DIAGONAL, .poses = 1, .size = {1, 1}},
        {"diagonal", GRAPH_DIAGONAL, .poses = 70, .size = {1, 1}},
        {"block diagonal", GRAPH_DIAGONAL, .poses = 9, .size = {1, 6}},
        {"arrow", GRAPH_ARROWS, .poses = 60, .width = 60, .size = {1, 2}},
        {"forest", GRAPH_FOREST, .poses = 43, .width = 7, .size = {1, 3}, .scattered = true},
        {"chain", GRAPH_CHAIN, .poses = 50, .size = {2, 2}},
    };
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(recipes); i++)
        check_with_its_normal_equations(context, graph_sample(&recipes[i]), i);
    static const int32_t empty_sizes[][2] = {{0, 0}, {0, 3}, {3, 0}};
    static const matrix_form forms[] = {FORM_BLOCKS, FORM_CSR, FORM_CSC, FORM_DENSE_COLUMNS};
    for (int i = 0; i < LENGTH(empty_sizes); i++)
        for (int k = 0; k < LENGTH(forms); k++) {
            const sample *empty = dense_sample(empty_sizes[i][0], empty_sizes[i][1]);
            check_every_method(context, empty, forms[k], false);
            check_every_method(context, sample_symmetric(empty, VESTA_SYMMETRIC_LOWER), forms[k],
                               false);
        }
    finish_context(context);
}
