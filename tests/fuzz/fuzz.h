/* What the fuzz targets share. */
#pragma once

#include <stdbool.h>

#include "vesta/status.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

/* libFuzzer takes an abort as a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_abort(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_abort(const char *condition, const char *file, int line);

/* The path of a file in memory that holds `bytes`, until the next call. */
const char *fuzz_file(const uint8_t *bytes, size_t count);

/* Whether a reader took the file. A refusal must name it, and be one line that is safe to print. */
bool fuzz_accepted(vesta_status status, const char *path);

bool all_finite(int64_t count, const double *values);
