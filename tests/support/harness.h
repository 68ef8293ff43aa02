/*
 * What every conformance test needs: the back end under test, checks of statuses and messages, and
 * arrays in device memory.
 */
#pragma once

#include "scratch.h"
#include "vesta/vesta.h"

#ifdef VESTA_EMULATED
#include "emulator.h"
#endif

#include <criterion/criterion.h>
#include <stdbool.h>

typedef enum test_target {
    TARGET_CPU,
    TARGET_EMULATOR,
    TARGET_CARD
} test_target;

test_target current_target(void);

/* Names the back end under test. Skips the test if that is a card and there is none. */
vesta_context_options test_context_options(void);
vesta_context *test_context(void);

/* Releases the arrays of device_copy(), checks that queued work ends well, and destroys. */
void finish_context(vesta_context *context);
vesta_memory_usage memory_usage(const vesta_context *context);

/*
 * Selects the emulator's `index`-th order of running queued work, and returns false past the last.
 * Other targets have one order.
 */
bool select_stream_schedule(int index);

/* Selects how the GPU orders the fronts of solvers analyzed from now on; false past the last. */
bool select_front_schedule(int index);

/* Tests run side by side. Those that each take much of a card wait here for one another to end. */
void take_turn_with_huge_tests(void);

/* Waits until no other test uses the card, and keeps them all out from then on. */
void take_whole_card(void);

/* How many times the usual work a test that samples its cases does: VESTA_TEST_THOROUGHNESS. */
int thoroughness(void);

/* Sets the words that a failed check prints, to tell the cases of one test apart. */
__attribute__((format(printf, 1, 2))) void describe_case(const char *format, ...);

/* `words` ends with NULL. The error message must hold each, and a number as a whole number. */
void check_status(const char *file, int line, vesta_status status, vesta_status expected,
                  const char *const *words);
_Noreturn __attribute__((format(printf, 3, 4))) void fail_check(const char *file, int line,
                                                                const char *format, ...);

#define CHECK_OK(call) check_status(__FILE__, __LINE__, call, VESTA_OK, NULL)
#define CHECK_FAILS(call, expected, ...)                                                           \
    check_status(__FILE__, __LINE__, call, expected, (const char *const[]){__VA_ARGS__, NULL})
#define CHECK_THAT(condition, ...)                                                                 \
    ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

/* Declares and initializes one of the library's versioned structs. */
#define DECLARE(type, name)                                                                        \
    type name;                                                                                     \
    type##_init(&(name), sizeof(name))

const char *number_text(int64_t number);
bool same_bits(int64_t count, const double *x, const double *y);

/* A device array that lasts until finish_context(). */
double *device_copy(vesta_context *context, int64_t count, const double *from);
double *host_copy(vesta_context *context, int64_t count, const double *device);

/* Copies to or from any device address, which the API offers only by way of a buffer. */
void write_device(vesta_context *context, int64_t bytes, const void *host, void *device);
void read_device(vesta_context *context, int64_t bytes, const void *device, void *host);
