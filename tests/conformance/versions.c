/* What lets a program outlive the version of the library that it was built with. */
#include "harness.h"
#include "problems/scenes.h"

#include <stdio.h>
#include <string.h>

static void check_names(void)
{
    char version[32];
    (void)snprintf(version, sizeof version, "%d.%d.%d", VESTA_VERSION_MAJOR, VESTA_VERSION_MINOR,
                   VESTA_VERSION_PATCH);
    CHECK(strcmp(vesta_version(), version) == 0);
    CHECK(strcmp(vesta_status_name(VESTA_NOT_POSITIVE_DEFINITE), "not positive definite") == 0);
    CHECK(vesta_status_name(-1) != NULL);
    const struct {
        const char *(*name_of)(int32_t);
        int32_t last;
        const char *last_name;
    } families[] = {{vesta_backend_name, VESTA_BACKEND_CPU, "cpu"},
                    {vesta_method_name, VESTA_METHOD_CG, "cg"},
                    {vesta_precision_name, VESTA_PRECISION_EXTRA, "extra"},
                    {vesta_fallback_name, VESTA_FALLBACK_FACTOR_NEEDED, "factor-needed"},
                    {vesta_ordering_name, VESTA_ORDERING_NATURAL, "natural"},
                    {vesta_stop_reason_name, VESTA_STOP_MIN_RADIUS, "min-radius"},
                    {vesta_strategy_name, VESTA_STRATEGY_SUBSPACE_DOGLEG, "subspace-dogleg"},
                    {vesta_manifold_name, VESTA_MANIFOLD_SPHERE, "sphere"},
                    {vesta_loss_name, VESTA_LOSS_ARCTAN, "arctan"},
                    {vesta_start_name, VESTA_START_CHORDAL, "chordal"},
                    {vesta_camera_model_name, VESTA_CAMERA_EQUIRECTANGULAR, "EQUIRECTANGULAR"}};
    for (int i = 0; i < LENGTH(families); i++) {
        for (int32_t value = 0; value < families[i].last; value++)
            CHECK(families[i].name_of(value) != NULL);
        CHECK(strcmp(families[i].name_of(families[i].last), families[i].last_name) == 0);
        CHECK(!families[i].name_of(-1) && !families[i].name_of(families[i].last + 1));
    }
}

static void check_older_program(vesta_backend backend)
{
    vesta_context_options options;
    memset(&options, 0xff, sizeof options);
    vesta_context_options_init(&options, offsetof(vesta_context_options, stream));
    CHECK(options.device == -1 && options.threads == -1);
    options.backend = backend;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options, &context));

    vesta_memory_usage usage = {.device_allocations = -5, .pinned_bytes = -5};
    vesta_memory_usage_init(&usage, offsetof(vesta_memory_usage, device_allocations));
    device_copy(context, 100, random_vector(100));
    CHECK_OK(vesta_context_get_memory_usage(context, &usage));
    CHECK(usage.device_bytes >= 800 && usage.device_allocations == -5 && usage.pinned_bytes == -5);
    usage.struct_size = 0;
    CHECK_FAILS(vesta_context_get_memory_usage(context, &usage), VESTA_INVALID_ARGUMENT,
                "vesta_memory_usage_init");
    finish_context(context);
}

static void check_newer_program(vesta_backend backend)
{
    struct {
        vesta_context_options known;
        int64_t added;
    } options = {.added = 1};
    vesta_context_options_init(&options.known, sizeof options);
    CHECK(options.added == 0);
    options.known.backend = backend;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options.known, &context));
    finish_context(context);
    options.added = 1;
    CHECK_FAILS(vesta_context_create(&options.known, &context), VESTA_UNSUPPORTED,
                "vesta_context_options");
}

Test(versions, structs_may_be_shorter_or_longer_but_not_uninitialized)
{
    const vesta_backend backend = test_context_options().backend;
    check_names();
    check_older_program(backend);
    check_newer_program(backend);
    vesta_context *context = NULL;
    CHECK_FAILS(vesta_context_create(&(vesta_context_options){0}, &context), VESTA_INVALID_ARGUMENT,
                "vesta_context_options_init");
}

/* A copy of a struct as a later version would have it, with one more field. */
static void *extended(const void *known, uint64_t bytes, int64_t added)
{
    const uint64_t struct_size = bytes + sizeof added;
    char *copy = memcpy(scratch_bytes((int64_t)struct_size), known, bytes);
    memcpy(copy + bytes, &added, sizeof added);
    return memcpy(copy, &struct_size, sizeof struct_size);
}

Test(versions, so_may_those_of_a_model)
{
    vesta_context *context = test_context();
    const model_input *input = &ordinary_scene(4, 3, 0)->input;
    vesta_model *model = input_create_model(input, context);
    vesta_parameter_group points = input->parameters[SCENE_POINTS];
    vesta_residual_group pixels = input->residuals[0];
    const vesta_residual_kind *kind = pixels.kind;

    CHECK_OK(vesta_model_add_parameters(model, extended(&points, sizeof points, 0), NULL));
    CHECK_FAILS(vesta_model_add_parameters(model, extended(&points, sizeof points, 1), NULL),
                VESTA_UNSUPPORTED, "vesta_parameter_group");
    CHECK_FAILS(vesta_model_add_residuals(model, extended(&pixels, sizeof pixels, 1), NULL),
                VESTA_UNSUPPORTED, "vesta_residual_group");
    pixels.kind = extended(kind, sizeof *kind, 1);
    CHECK_FAILS(vesta_model_add_residuals(model, &pixels, NULL), VESTA_UNSUPPORTED,
                "vesta_residual_kind");
    pixels.kind = extended(kind, sizeof *kind, 0);
    CHECK_OK(vesta_model_add_residuals(model, extended(&pixels, sizeof pixels, 0), NULL));

    points.struct_size = offsetof(vesta_parameter_group, constant_blocks);
    pixels.struct_size = offsetof(vesta_residual_group, weights);
    points.memory = pixels.memory = pixels.loss = -1;
    CHECK_OK(vesta_model_add_parameters(model, &points, NULL));
    CHECK_OK(vesta_model_add_residuals(model, &pixels, NULL));
    vesta_model_report report = {.columns = -5};
    vesta_model_report_init(&report, offsetof(vesta_model_report, columns));
    CHECK_OK(vesta_model_get_report(model, &report));
    CHECK(report.rows == 3 * pixels.count * 2 && report.columns == -5);

    pixels.kind = &(vesta_residual_kind){0};
    CHECK_FAILS(vesta_model_add_residuals(model, &pixels, NULL), VESTA_INVALID_ARGUMENT,
                "vesta_residual_kind_init");
    points.struct_size = pixels.struct_size = report.struct_size = 0;
    CHECK_FAILS(vesta_model_add_parameters(model, &points, NULL), VESTA_INVALID_ARGUMENT,
                "vesta_parameter_group_init");
    CHECK_FAILS(vesta_model_add_residuals(model, &pixels, NULL), VESTA_INVALID_ARGUMENT,
                "vesta_residual_group_init");
    CHECK_FAILS(vesta_model_get_report(model, &report), VESTA_INVALID_ARGUMENT,
                "vesta_model_report_init");
    vesta_model_destroy(model);
    finish_context(context);
}
