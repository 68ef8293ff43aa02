/* What lets a program outlive the version of the library that it was built with. */
#include "harness.h"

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
                    {vesta_stop_reason_name, VESTA_STOP_CANCELLED, "cancelled"}};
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
