#include "support/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_BYTES = 2048 /* Room for a long path, and the cause after it. */
};

static _Thread_local char message[MESSAGE_BYTES];

const char *failure_message(void)
{
    return message;
}

void failure_describe(const char *format, ...)
{
    char next[MESSAGE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(message, next, sizeof message);
}
