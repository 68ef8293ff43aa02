/* Writes JSON to standard output. A `key` is NULL for the root and for the items of an array. */
#ifndef VESTA_CLI_JSON_H
#define VESTA_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros. */
typedef struct json_writer {
    int depth;
    bool after_value;
} json_writer;

/* The bracket tells an object from an array. */
void json_open(json_writer *self, const char *key, char bracket);
void json_close(json_writer *self, char bracket);

/* NULL is written as null, and a byte that is not UTF-8 as the replacement character. */
void json_string(json_writer *self, const char *key, const char *value);

/* One that is not finite is written as null. */
void json_number(json_writer *self, const char *key, double value);
void json_integer(json_writer *self, const char *key, int64_t value);
void json_boolean(json_writer *self, const char *key, bool value);

#endif
