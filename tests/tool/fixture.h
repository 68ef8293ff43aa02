/* What the tool's tests share. Each test is a process, with a scratch directory as its own. */
#pragma once

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "support/status.h"
#include "vesta/context.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Declares a suite whose tests start in an empty directory. */
#define SCRATCH_SUITE(name) TestSuite(name, .init = scratch_enter, .fini = scratch_leave)

#define ASSERT_OK(call) cr_assert((call) == VESTA_OK, "%s: %s", #call, error_message())
#define ASSERT_LIBRARY_OK(call) ASSERT_OK(from_library(call))

#define EXPECT_CONTAINS(string, part)                                                              \
    cr_expect(strstr(string, part), "'%s' lacks '%s'", string, part)

#define EXPECT_CLOSE(value, wanted, tolerance)                                                     \
    cr_expect(fabs((value) - (wanted)) <= (tolerance), "%s is %.17g, not %.17g", #value,           \
              (double)(value), (double)(wanted))

void scratch_enter(void);
void scratch_leave(void);

/* How many files the scratch directory holds, hidden ones included. */
int scratch_file_count(void);

/* Formats into memory that lasts until the test ends, as every string from here does. */
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

/* With every `old` replaced. */
char *replaced(const char *string, const char *old, const char *replacement);

/* These return the path. */
const char *write_bytes(const char *path, const void *bytes, size_t count);
const char *write_file(const char *path, const char *contents);

/* `size` may be NULL. */
char *read_file(const char *path, size_t *size);

/* A file under VESTA_TEST_DATA. Skips the test if that is not set. */
const char *data_file(const char *name);

/* The program that VESTA_TOOL names, or else the `vesta` beside this one or one level up. */
const char *tool_path(void);

/* What VESTA_TEST_BACKEND names: "cpu", the default, or "cuda". */
const char *backend_under_test(void);
vesta_context *create_context(void);
