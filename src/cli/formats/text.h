/*
 * The tokenizer that every format shares. Fields are parted by blanks, lines end in LF, CRLF or CR,
 * and a field that starts with # or % makes the rest of its line a comment.
 *
 * Each `what` names the field for a message, as in "expected a camera index".
 */
#ifndef VESTA_CLI_FORMATS_TEXT_H
#define VESTA_CLI_FORMATS_TEXT_H

#include <stdbool.h>

#include "support/failure.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most items of any kind in a file, so that indices fit the library's 32 bits. */
#define TEXT_MAX_COUNT (INT32_MAX - 1)

typedef struct text {
    const char *name;   /* For messages. */
    char *begin;        /* The whole file, with a NUL after it. */
    const char *end;    /* That NUL. */
    const char *cursor; /* May be saved and put back. */
} text;

typedef struct text_field {
    const char *start;
    int64_t length;
} text_field;

/* Loads a plain, gzip or bzip2 file, or standard input for "-". `path` must outlive the text. */
VESTA_NODISCARD vesta_status text_load(const char *path, text *self);
void text_release(text *self);

/* Moves to the next field, over any blank lines and comments; false at the end of the file. */
bool text_seek_field(text *self);

/* Moves to the next field of this line; false if it has no more. */
bool text_seek_field_in_line(text *self);

/* Moves to the end of this line. */
void text_skip_line(text *self);

/* Takes the characters up to the next blank, comment signs included; none at the end of a line. */
text_field text_take_field(text *self);

/* Compares without regard to letter case. */
bool text_field_is(text_field field, const char *word);

/* These take the next field of this line. A number is finite. */
VESTA_NODISCARD vesta_status text_number(text *self, const char *what, double *value);
VESTA_NODISCARD vesta_status text_numbers(text *self, const char *what, int64_t count,
                                          double *values);
VESTA_NODISCARD vesta_status text_integer(text *self, const char *what, int64_t least, int64_t most,
                                          int64_t *value);

/* Requires that the line has no more fields after `what`. */
VESTA_NODISCARD vesta_status text_end_line(text *self, const char *what);

/* Whether the rest of the file is long enough for that many fields. */
bool text_has_room(const text *self, int64_t fields);

/* The line of the cursor, from 1. Takes time in proportion to the file: it is for messages. */
int64_t text_line(const text *self);

/* Describes a failure as "name:line: ...", at the cursor. */
__attribute__((format(printf, 2, 3))) void text_describe(const text *self, const char *format, ...);
#define TEXT_FAILURE(self, ...)                                                                    \
    (text_describe(self, __VA_ARGS__), (vesta_status)VESTA_INVALID_ARGUMENT)

/* The start of a field in a form that is safe to print. */
typedef struct text_excerpt {
    char characters[176];
} text_excerpt;
text_excerpt text_quote(text_field field);

#ifdef __cplusplus
}
#endif
#endif
