/* Timing, and the handling of failure: a benchmark that cannot go on says why and exits. */
#pragma once

#include "base/linkage.h"
#include "vesta/vesta.h"

#include <stdbool.h>

BEGIN_C_LINKAGE

enum {
    MOST_REPEATS = 1000
};

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
void require(vesta_status status);      /* For the library's calls. */
void require_tool(vesta_status status); /* For those of the readers and problems. */

/* Zeroed, and never NULL. */
void *allocate(int64_t count, size_t size);

/* From -1 to 1. Equal states give equal numbers. */
double random_entry(uint64_t *state);

double now_milliseconds(void);
double wait_and_read_clock(vesta_context *context);

/* The times of one operation. The first is kept apart, because it pays for what is done once. */
typedef struct series {
    int count;
    double times[MOST_REPEATS + 1];
} series;

void series_add(series *self, double milliseconds);
double series_first(const series *self);

/* Of the runs after the first; the first itself if there was no other. */
double series_median(const series *self);

/* Whether to run again: up to `repeats` after the first, while all took under `seconds`. */
bool series_wants_more(const series *self, int repeats, double seconds);

/* Memory of the context's back end, filled from `host` unless that is NULL. */
vesta_device_buffer *device_array(vesta_context *context, int64_t bytes, const void *host);

/* Copies `count` numbers from any device address into a new host array. */
double *download(vesta_context *context, int64_t count, const double *device);

/* A CSR matrix with no values yet. The indices of `rows` are in host memory. */
vesta_matrix *matrix_of_rows(vesta_context *context, vesta_crs_arrays rows,
                             vesta_symmetry symmetry);

vesta_solver_report report_of(const vesta_solver *solver);

int64_t peak_device_bytes(const vesta_context *context);

/*
 * The most device memory that some calls held, such as a solver's. What is allocated while the
 * meter is stopped does not count. Starting it resets the context's peak.
 */
typedef struct memory_meter {
    int64_t peak;
    int64_t held;
    int64_t others;
} memory_meter;

void meter_start(memory_meter *self, vesta_context *context);
void meter_stop(memory_meter *self, const vesta_context *context);

END_C_LINKAGE
