/* The tool fails as the library does: with a status, and a message that says what and where. */
#ifndef VESTA_CLI_SUPPORT_FAILURE_H
#define VESTA_CLI_SUPPORT_FAILURE_H

#include "vesta/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A resource failure, by its hundreds digit, that the library has no use for. */
enum {
    FAILURE_CANNOT_WRITE = 399
};

/* Why the last function of formats/ or models/ that failed on this thread did so. */
const char *failure_message(void);

/* Sets this thread's message. The arguments may include the previous message. */
__attribute__((format(printf, 1, 2))) void failure_describe(const char *format, ...);

/* Returns the status of a call into the library, and takes over its message if it failed. */
static inline vesta_status from_library(vesta_status status)
{
    if (status != VESTA_OK)
        failure_describe("%s", vesta_error_message());
    return status;
}

/* Sets the message and has the value `status`. A macro, so that static analysis sees the value. */
#define FAILURE(status, ...) (failure_describe(__VA_ARGS__), (vesta_status)(status))

#define RETURN_ON_FAILURE(call)                                                                    \
    do {                                                                                           \
        const vesta_status outcome_of_call = (call);                                               \
        if (outcome_of_call != VESTA_OK)                                                           \
            return outcome_of_call;                                                                \
    } while (0)

#ifdef __cplusplus
}
#endif
#endif
