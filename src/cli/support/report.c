#include "support/report.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_CHARACTER = 4
};

json_t *report_text(const char *text)
{
    json_t *result = json_string("");
    while (result && *text) {
        /* Jansson refuses all but whole characters. */
        json_t *next = NULL, *before = result;
        for (size_t bytes = 1; !next && bytes <= strnlen(text, LONGEST_CHARACTER); bytes++)
            next = json_stringn(text, bytes);
        result = json_sprintf("%s%s", json_string_value(before),
                              next ? json_string_value(next) : "\xef\xbf\xbd");
        text += next ? json_string_length(next) : 1;
        json_decref(next);
        json_decref(before);
    }
    return result;
}

vesta_status report_print(json_t *report)
{
    const bool written = json_dumpf(report, stdout, 0) == 0 && puts("") >= 0 && fflush(stdout) == 0;
    json_decref(report);
    return written ? VESTA_OK
                   : VESTA_FAIL(FAILURE_CANNOT_WRITE, "cannot write standard output: %s",
                                strerror(errno));
}
