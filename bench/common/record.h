/* One measurement, as one line of JSON on standard output. Times are in milliseconds. */
#pragma once

#include "base/linkage.h"
#include "settings.h"

BEGIN_C_LINKAGE

/* Also records the threads, the BLAS and Vesta's version. `input` is a path or a size. */
void record_begin(const settings *chosen, const char *benchmark, const char *input,
                  const char *solver);
void record_text(const char *key, const char *text);
void record_number(const char *key, double number);
void record_count(const char *key, int64_t count);

/* Writes KEY_ms, the median, KEY_first_ms and KEY_runs. */
void record_series(const char *key, const series *times);

/* The times of a factorization and a solve, with the backward error of their result. */
void record_outcome(double error, const series *factor, const series *solve);
void record_device(const vesta_context *context);

/* `memory`, unless it is NULL, ran through the solver's analysis, factorizations and solves. */
void record_report(const vesta_solver_report *report, const memory_meter *memory);
void record_end(void);

/* "vesta-cuda" or "vesta-cpu". */
const char *solver_label(const vesta_context *context);

END_C_LINKAGE
