/*
 * Writes a file that appears whole or not at all: under a temporary name, which replaces the
 * real one once everything is on the disk. A name that ends in .gz, .bz2, .xz or .zst is
 * compressed. Devices, pipes and "-", which is standard output, are written directly.
 */
#pragma once

#include "support/status.h"

typedef struct output output;

/* Finds out whether `path` could be written, and leaves everything as it was. */
VESTA_NODISCARD vesta_status output_check(const char *path);

VESTA_NODISCARD vesta_status output_open(const char *path, output **result);

/* For a new file at `path` that will be moved to `target`, whose name and permissions it takes. */
VESTA_NODISCARD vesta_status output_open_stand_in(const char *path, const char *target,
                                                  output **result);

/* The failure to write `path`, for the errno `error`. */
vesta_status output_refuse(const char *path, int error);

/* These add fields to the line, with blanks between them. output_finish() reports any failure. */
void output_word(output *self, const char *word);
void output_integer(output *self, int64_t value);
void output_numbers(output *self, int64_t count, const double *values);
void output_end_line(output *self);

/* Adds a few bytes as they are. */
void output_bytes(output *self, const void *bytes, size_t count);

/* Puts the file in place, and destroys `self`. After a failure any old file is as it was. */
VESTA_NODISCARD vesta_status output_finish(output *self);
