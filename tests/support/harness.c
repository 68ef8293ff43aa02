#include "harness.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum {
    TEXT_BYTES = 1024
};

typedef struct held_buffer {
    struct held_buffer *previous;
    vesta_context *context;
    vesta_device_buffer *buffer;
} held_buffer;

static held_buffer *latest_buffer;
static char case_text[TEXT_BYTES];

test_target current_target(void)
{
#ifdef VESTA_EMULATED
    return TARGET_EMULATOR;
#else
    const char *name = getenv("VESTA_TEST_BACKEND");
    if (!name || strcmp(name, "cpu") == 0)
        return TARGET_CPU;
    CHECK_THAT(strcmp(name, "cuda") == 0, "VESTA_TEST_BACKEND is %s, not cpu or cuda", name);
    return TARGET_CARD;
#endif
}

/* Every test on a card holds a lock on the program's folder, which ends with the process. */
static void lock_card(int operation)
{
    static int folder = -1;
    if (current_target() != TARGET_CARD || (folder >= 0 && operation == LOCK_SH))
        return;
    char program[PATH_MAX];
    if (folder < 0 && realpath("/proc/self/exe", program))
        folder = open(dirname(program), O_RDONLY);
    CHECK(folder >= 0 && flock(folder, operation) == 0);
}

void take_whole_card(void)
{
    lock_card(LOCK_EX);
}

int thoroughness(void)
{
    const char *text = getenv("VESTA_TEST_THOROUGHNESS");
    const long factor = text ? strtol(text, NULL, 10) : 1;
    CHECK_THAT(factor >= 1 && factor <= 1000000, "VESTA_TEST_THOROUGHNESS is not from 1 to 10^6");
    return (int)factor;
}

vesta_context_options test_context_options(void)
{
    lock_card(LOCK_SH);
    int32_t devices = 0;
    if (current_target() == TARGET_CARD && vesta_device_count(&devices) != VESTA_OK)
        cr_skip_test("%s", vesta_error_message());
    DECLARE(vesta_context_options, options);
    options.backend = current_target() == TARGET_CPU ? VESTA_BACKEND_CPU : VESTA_BACKEND_CUDA;
    return options;
}

vesta_context *test_context(void)
{
    const vesta_context_options options = test_context_options();
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options, &context));
    return context;
}

vesta_memory_usage memory_usage(const vesta_context *context)
{
    DECLARE(vesta_memory_usage, usage);
    CHECK_OK(vesta_context_get_memory_usage(context, &usage));
    return usage;
}

void finish_context(vesta_context *context)
{
    for (held_buffer *held = latest_buffer; held; held = held->previous)
        if (held->context == context) {
            vesta_device_buffer_destroy(held->buffer);
            held->context = NULL;
        }
    CHECK_OK(vesta_context_synchronize(context));
    vesta_context_destroy(context);
}

bool select_stream_schedule(int index)
{
#ifdef VESTA_EMULATED
    if (index >= EMULATOR_SCHEDULE_COUNT)
        return false;
    emulator_set_schedule((emulator_schedule)index);
    return true;
#else
    return index == 0;
#endif
}

bool select_front_schedule(int index)
{
    const bool by_levels = index == 1 && current_target() != TARGET_CPU;
    CHECK((by_levels ? setenv("VESTA_SCHEDULE", "levels", 1) : unsetenv("VESTA_SCHEDULE")) == 0);
    return index == 0 || by_levels;
}

void take_turn_with_huge_tests(void)
{
    static int program = -1; /* The lock ends with the process. */
    if (current_target() != TARGET_CARD || program >= 0)
        return;
    program = open("/proc/self/exe", O_RDONLY);
    CHECK(program >= 0 && flock(program, LOCK_EX) == 0);
}

void describe_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(case_text, sizeof case_text, format, arguments);
    va_end(arguments);
}

void fail_check(const char *file, int line, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cr_assert_fail("%s:%d: %s [%s]", file, line, text, case_text);
    abort();
}

static bool mentions(const char *message, const char *word)
{
    const size_t length = strlen(word);
    if (length == 0)
        return message[0] != '\0';
    for (const char *at = strstr(message, word); at; at = strstr(at + 1, word)) {
        const bool digit_before = at > message && isdigit(at[-1]) && isdigit(word[0]);
        const bool digit_after = isdigit(at[length]) && isdigit(word[length - 1]);
        if (!digit_before && !digit_after)
            return true;
    }
    return false;
}

void check_status(const char *file, int line, vesta_status status, vesta_status expected,
                  const char *const *words)
{
    const char *message = status == VESTA_OK ? "" : vesta_error_message();
    if (status != expected)
        fail_check(file, line, "expected \"%s\" but got \"%s\": %s", vesta_status_name(expected),
                   vesta_status_name(status), message);
    for (; words && *words; words++)
        if (!mentions(message, *words))
            fail_check(file, line, "\"%s\" does not mention \"%s\"", message, *words);
}

const char *number_text(int64_t number)
{
    const int bytes = sizeof "-9223372036854775808";
    char *text = scratch_bytes(bytes);
    (void)snprintf(text, bytes, "%" PRId64, number);
    return text;
}

bool same_bits(int64_t count, const double *x, const double *y)
{
    return memcmp(x, y, (size_t)count * sizeof *x) == 0;
}

double *device_copy(vesta_context *context, int64_t count, const double *from)
{
    const int64_t bytes = count * (int64_t)sizeof *from;
    held_buffer *held = SCRATCH(held_buffer, 1);
    *held = (held_buffer){.previous = latest_buffer, .context = context};
    latest_buffer = held;
    CHECK_OK(vesta_device_buffer_create(context, bytes, &held->buffer));
    CHECK_OK(vesta_device_buffer_write(held->buffer, 0, bytes, from, VESTA_MEMORY_HOST));
    return vesta_device_buffer_data(held->buffer);
}

double *host_copy(vesta_context *context, int64_t count, const double *device)
{
    double *host = SCRATCH(double, count);
    read_device(context, count * (int64_t)sizeof *host, device, host);
    return host;
}

static void copy_through_buffer(vesta_context *context, int64_t bytes, const void *from,
                                vesta_memory from_memory, void *to, vesta_memory to_memory)
{
    vesta_device_buffer *buffer = NULL;
    CHECK_OK(vesta_device_buffer_create(context, bytes, &buffer));
    CHECK_OK(vesta_device_buffer_write(buffer, 0, bytes, from, from_memory));
    CHECK_OK(vesta_device_buffer_read(buffer, 0, bytes, to, to_memory));
    vesta_device_buffer_destroy(buffer);
}

void write_device(vesta_context *context, int64_t bytes, const void *host, void *device)
{
    copy_through_buffer(context, bytes, host, VESTA_MEMORY_HOST, device, VESTA_MEMORY_DEVICE);
}

void read_device(vesta_context *context, int64_t bytes, const void *device, void *host)
{
    copy_through_buffer(context, bytes, device, VESTA_MEMORY_DEVICE, host, VESTA_MEMORY_HOST);
}
