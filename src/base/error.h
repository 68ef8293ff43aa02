/* Failing with a message, and passing a failure up. The tool uses this too. */
#pragma once

#include "base/linkage.h"
#include "vesta/status.h"

BEGIN_C_LINKAGE

enum {
    ERROR_MESSAGE_BYTES = 2048 /* Enough for a long path, and the cause after it. */
};

const char *error_message(void);

/* Sets this thread's message. The arguments may include the previous message. */
__attribute__((format(printf, 1, 2))) void error_describe(const char *format, ...);

/* Sets the message and has the value `status`. A macro, so that static analysis sees the value. */
#define VESTA_FAIL(status, ...) (error_describe(__VA_ARGS__), (vesta_status)(status))

#define VESTA_TRY(call)                                                                            \
    do {                                                                                           \
        const vesta_status tried = (call);                                                         \
        if (tried != VESTA_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

/* Refuses an argument. */
#define VESTA_REQUIRE(condition, ...)                                                              \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return VESTA_FAIL(VESTA_INVALID_ARGUMENT, __VA_ARGS__);                                \
    } while (0)

#define VESTA_REQUIRE_POINTER(pointer) VESTA_REQUIRE(pointer, "%s: " #pointer " is NULL", __func__)

/* For clean-up after a failure: the earlier status is the one to report. */
static inline vesta_status first_failure(vesta_status earlier, vesta_status later)
{
    return earlier != VESTA_OK ? earlier : later;
}

END_C_LINKAGE
