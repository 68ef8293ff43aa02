#define _GNU_SOURCE
#include "fuzz.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/status.h"

void fuzz_abort(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s is false; the last message was: %s\n", file, line, condition,
            error_message());
    abort();
}

const char *fuzz_file(const uint8_t *bytes, size_t count)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    REQUIRE(pwrite(file, bytes, count, 0) == (ssize_t)count && ftruncate(file, (off_t)count) == 0);
    return path;
}

bool fuzz_accepted(vesta_status status, const char *path)
{
    if (status == VESTA_OK)
        return true;
    const char *message = error_message();
    REQUIRE(status == VESTA_INVALID_ARGUMENT && strncmp(message, path, strlen(path)) == 0);
    for (; *message; message++)
        REQUIRE(*message >= ' ' && *message <= '~');
    return false;
}

bool all_finite(int64_t count, const double *values)
{
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return false;
    }
    return true;
}
