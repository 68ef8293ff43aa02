#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Kept for each thread, not each context, so that a failure to make a context has one too. */
static _Thread_local char message[ERROR_MESSAGE_BYTES];

void error_describe(const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *error_message(void)
{
    return message;
}
