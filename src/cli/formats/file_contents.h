#pragma once

#include "support/status.h"

typedef struct file_contents {
    char *bytes;
    int64_t size;
    int64_t capacity; /* More than `size`, which leaves room for a NUL. */
} file_contents;

/*
 * Reads a whole file, or standard input for "-", and undoes gzip, bzip2, xz, zstd, tar and UTF-16,
 * which are known by content. Of an archive NAME.tar it prefers the file whose stem is NAME and
 * then `ending`. The caller frees `bytes`, after a failure too.
 */
VESTA_NODISCARD vesta_status file_contents_load(const char *path, const char *ending,
                                                file_contents *contents);

/* The same, with the bytes as they are. */
VESTA_NODISCARD vesta_status file_contents_read(const char *path, file_contents *contents);
