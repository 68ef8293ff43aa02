/*
 * The tokenizer that every format shares. Fields are parted by blanks, lines end in LF, CRLF or CR,
 * and a field that starts with # or % makes the rest of its line a comment.
 *
 * Each `what` names the field for a message, as in "expected a camera index".
 */
#pragma once

#include <float.h>
#include <math.h>
#include <stdbool.h>

#include "support/numbers.h"
#include "support/status.h"

BEGIN_C_LINKAGE

/* The most items of any kind in a file, so that indices fit the library's 32 bits. */
#define TEXT_MAX_COUNT (INT32_MAX - 1)

typedef struct text {
    const char *name;   /* For messages. */
    char *begin;        /* The whole file, with LF for its line ends and a NUL after it. */
    const char *end;    /* That NUL. */
    const char *cursor; /* May be saved and put back. */
} text;

typedef struct text_field {
    const char *start;
    int64_t length;
} text_field;

/* Loads as file_contents_load() does. `path` must outlive the text. */
VESTA_NODISCARD vesta_status text_load(const char *path, const char *ending, text *self);
/* The same, but no-break spaces do not become blanks, since they may be part of a name. */
VESTA_NODISCARD vesta_status text_load_with_names(const char *path, text *self);
void text_release(text *self);

/* Moves to the end of this line. */
void text_skip_line(text *self);

/* Takes the characters up to the next blank, comment signs included; none at the end of a line. */
text_field text_take_field(text *self);

/* Compares without regard to letter case. */
bool text_field_is(text_field field, const char *word);

/* Whether the rest of the file is long enough for that many fields. */
bool text_has_room(const text *self, int64_t fields);

/* Describes a failure as "name:line: ...", at the cursor. */
__attribute__((format(printf, 2, 3))) void text_describe(const text *self, const char *format, ...);
#define TEXT_FAILURE(self, ...)                                                                    \
    (text_describe(self, __VA_ARGS__), (vesta_status)VESTA_INVALID_ARGUMENT)

/* The start of a field in a form that is safe to print. */
typedef struct text_excerpt {
    char characters[176];
} text_excerpt;
text_excerpt text_quote(text_field field);

/*
 * The rest runs for each field, so the usual spellings are read inline. Any other spelling, and
 * every fault, is left to these.
 */
vesta_status text_unusual_number(text *self, const char *what, double *value);
vesta_status text_unusual_integer(text *self, const char *what, int64_t least, int64_t most,
                                  int64_t *value);
vesta_status text_refuse_extra_field(text *self, const char *what);

/* Control characters count as blanks: tabs, the CR of a CRLF, the Ctrl-Z that ends a DOS file. */
static inline bool text_ends_field(char c)
{
    return (unsigned char)c <= ' ';
}

static inline bool text_ends_line(char c)
{
    return c == '\n' || c == '\0';
}

static inline const char *text_after_blanks(const char *at)
{
    at += *at == ' ';
    while (text_ends_field(*at) && !text_ends_line(*at))
        at++;
    return at;
}

/* Returns the end of the digits at `at`. More than 19 of them overflow. */
static inline const char *text_after_digits(const char *at, uint64_t *value)
{
    uint64_t sum = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        sum = 10 * sum + (uint64_t)(*at - '0');
    *value = sum;
    return at;
}

/* Whether a whole field lies from `start` to `end`, with few enough digits to be exact. */
static inline bool text_is_short_integer(const char *start, const char *end)
{
    return text_ends_field(*end) && end > start && end - start <= DBL_DIG;
}

/* Moves to the next field of this line; false if it has no more. */
static inline bool text_seek_field_in_line(text *self)
{
    self->cursor = text_after_blanks(self->cursor);
    if (*self->cursor == '#' || *self->cursor == '%')
        text_skip_line(self);
    return !text_ends_line(*self->cursor);
}

/* Moves to the next field, over any blank lines and comments; false at the end of the file. */
static inline bool text_seek_field(text *self)
{
    self->cursor += *self->cursor == '\n';
    while (!text_seek_field_in_line(self)) {
        if (self->cursor == self->end)
            return false;
        self->cursor++;
    }
    return true;
}

/* These take the next field of this line. A number is finite. */
VESTA_NODISCARD static inline vesta_status text_number(text *self, const char *what, double *value)
{
    const char *start = text_after_blanks(self->cursor);
    const char *digits = start + (*start == '-');
    uint64_t magnitude = 0;
    const char *end = text_after_digits(digits, &magnitude);
    if (text_is_short_integer(digits, end)) {
        *value = *start == '-' ? -(double)magnitude : (double)magnitude;
    } else {
        end = number_parse(start, self->end, value);
        if (end == start || !text_ends_field(*end) || !isfinite(*value))
            return text_unusual_number(self, what, value);
    }
    self->cursor = end;
    return VESTA_OK;
}

VESTA_NODISCARD static inline vesta_status text_numbers(text *self, const char *what, int64_t count,
                                                        double *values)
{
    for (int64_t i = 0; i < count; i++)
        VESTA_TRY(text_number(self, what, &values[i]));
    return VESTA_OK;
}

VESTA_NODISCARD static inline vesta_status text_integer(text *self, const char *what, int64_t least,
                                                        int64_t most, int64_t *value)
{
    const char *start = text_after_blanks(self->cursor);
    uint64_t number = 0;
    const char *end = text_after_digits(start, &number);
    if (!text_is_short_integer(start, end) || (int64_t)number < least || (int64_t)number > most)
        return text_unusual_integer(self, what, least, most, value);
    *value = (int64_t)number;
    self->cursor = end;
    return VESTA_OK;
}

/* Requires that the line has no more fields after `what`. */
VESTA_NODISCARD static inline vesta_status text_end_line(text *self, const char *what)
{
    return *self->cursor != '\n' && text_seek_field_in_line(self)
               ? text_refuse_extra_field(self, what)
               : VESTA_OK;
}

END_C_LINKAGE
