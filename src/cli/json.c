#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "support/numbers.h"

static void start_value(json_writer *self, const char *key)
{
    if (self->after_value)
        printf(", ");
    if (key)
        printf("\"%s\": ", key);
    self->after_value = true;
}

void json_open(json_writer *self, const char *key, char bracket)
{
    start_value(self, key);
    putchar(bracket);
    self->depth++;
    self->after_value = false;
}

void json_close(json_writer *self, char bracket)
{
    putchar(bracket);
    self->after_value = true;
    if (--self->depth == 0)
        putchar('\n');
}

/* The length of the UTF-8 character at `at`, or 0 if it is malformed. */
static int character_length(const unsigned char *at)
{
    if (at[0] < 0x80)
        return 1;
    const int length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t code = at[0] & (0xffU >> length);
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return at[0] >= 0xc0 && code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void json_string(json_writer *self, const char *key, const char *value)
{
    start_value(self, key);
    if (!value) {
        printf("null");
        return;
    }
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)value; *at;) {
        const int length = character_length(at);
        if (length == 0 || *at < ' ')
            printf("\\u%04x", length == 0 ? 0xfffd : *at);
        else
            printf("%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", length, (const char *)at);
        at += length > 0 ? length : 1;
    }
    putchar('"');
}

void json_number(json_writer *self, const char *key, double value)
{
    char digits[NUMBER_BYTES] = "null";
    if (isfinite(value))
        number_format(value, digits);
    start_value(self, key);
    printf("%s", digits);
}

void json_integer(json_writer *self, const char *key, int64_t value)
{
    start_value(self, key);
    printf("%" PRId64, value);
}

void json_boolean(json_writer *self, const char *key, bool value)
{
    start_value(self, key);
    printf("%s", value ? "true" : "false");
}
