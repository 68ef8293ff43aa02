/*
 * The tool fails as the library does, with a status and a message. It compiles base/error.c for
 * itself, so error_message() is the tool's message and vesta_error_message() is the library's.
 */
#pragma once

#include "base/error.h"

/* A resource failure, by its hundreds digit, that the library has no use for. */
enum {
    FAILURE_CANNOT_WRITE = 399
};

/* Returns the status of a call into the library, and takes over its message if it failed. */
static inline vesta_status from_library(vesta_status status)
{
    return status == VESTA_OK ? status : VESTA_FAIL(status, "%s", vesta_error_message());
}
