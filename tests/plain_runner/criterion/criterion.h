/*
 * As much of Criterion as the suites use, for builds with ThreadSanitizer. Criterion itself cannot
 * start there: it maps memory at addresses that the sanitizer has reserved.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PLAIN_SKIPPED = 77
};

typedef struct plain_test {
    const char *name;
    void (*body)(void);
    struct plain_test *next;
} plain_test;

void plain_register(plain_test *test);

#define Test(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void register_##suite##_##name(void)                       \
    {                                                                                              \
        static plain_test test = {#suite "/" #name, suite##_##name, NULL};                         \
        plain_register(&test);                                                                     \
    }                                                                                              \
    static void suite##_##name(void)
/* A suite's clean-up is not run: the process ends with the test. */
#define TestSuite(suite, ...)                                                                      \
    const struct {                                                                                 \
        void (*fini)(void);                                                                        \
    } suite##_settings = {__VA_ARGS__}

#define cr_log_warn(...) ((void)fprintf(stderr, __VA_ARGS__), (void)fputc('\n', stderr))
#define cr_skip_test(...) (cr_log_warn(__VA_ARGS__), exit(PLAIN_SKIPPED))
#define cr_assert_fail(...) (cr_log_warn(__VA_ARGS__), abort())
#define cr_assert(condition, ...)                                                                  \
    ((condition) ? (void)0 : cr_assert_fail("%s:%d: %s", __FILE__, __LINE__, #condition))
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b))
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b))
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b))
#define cr_assert_leq(a, b, ...) cr_assert((a) <= (b))
#define cr_assert_geq(a, b, ...) cr_assert((a) >= (b))
