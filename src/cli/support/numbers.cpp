#include "support/numbers.h"

#include <charconv>

#include <fast_float/fast_float.h>

const char *number_parse(const char *first, const char *last, double *value)
{
    // A number out of range still has an end, and the value infinity or zero.
    const auto result = fast_float::from_chars(first, last, *value);
    return result.ec == std::errc::invalid_argument ? first : result.ptr;
}

char *number_format(double value, char to[NUMBER_BYTES])
{
    char *end = std::to_chars(to, to + NUMBER_BYTES - 1, value).ptr;
    *end = '\0';
    return end;
}
