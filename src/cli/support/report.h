/* Reports in JSON, which Jansson builds and prints. */
#pragma once

#include <jansson.h>

#include "support/status.h"

/* Takes over `value`. NULL, which Jansson makes of no string, NaN or infinity, becomes null. */
static inline void report_set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value ? value : json_null());
}

/* For text that may not be UTF-8, such as a file's name. Each bad byte becomes U+FFFD. */
json_t *report_text(const char *text);

/* Writes one line to standard output, and releases `report`, which is NULL if memory ran out. */
VESTA_NODISCARD vesta_status report_print(json_t *report);
