#include "measure.h"

#include "support/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("benchmark failed: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void require(vesta_status status)
{
    if (status != VESTA_OK)
        fail("%s: %s", vesta_status_name(status), vesta_error_message());
}

void require_tool(vesta_status status)
{
    if (status != VESTA_OK)
        fail("%s", error_message());
}

void *allocate(int64_t count, size_t size)
{
    void *block = calloc((size_t)count + 1, size);
    if (!block)
        fail("out of host memory");
    return block;
}

double random_entry(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

double now_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

double wait_and_read_clock(vesta_context *context)
{
    require(vesta_context_synchronize(context));
    return now_milliseconds();
}

void series_add(series *self, double milliseconds)
{
    self->times[self->count++] = milliseconds;
}

double series_first(const series *self)
{
    return self->times[0];
}

static int compare_times(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double series_median(const series *self)
{
    const int count = self->count - 1;
    if (count < 1)
        return series_first(self);
    double sorted[MOST_REPEATS];
    memcpy(sorted, self->times + 1, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_times);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

bool series_wants_more(const series *self, int repeats, double seconds)
{
    double total = 0;
    for (int i = 0; i < self->count; i++)
        total += self->times[i];
    return self->count == 0 || (self->count <= repeats && total < 1e3 * seconds);
}

vesta_device_buffer *device_array(vesta_context *context, int64_t bytes, const void *host)
{
    vesta_device_buffer *buffer = NULL;
    require(vesta_device_buffer_create(context, bytes, &buffer));
    if (host)
        require(vesta_device_buffer_write(buffer, 0, bytes, host, VESTA_MEMORY_HOST));
    return buffer;
}

double *download(vesta_context *context, int64_t count, const double *device)
{
    const int64_t bytes = count * (int64_t)sizeof *device;
    double *host = allocate(count, sizeof *host);
    vesta_device_buffer *buffer = device_array(context, bytes, NULL);
    require(vesta_device_buffer_write(buffer, 0, bytes, device, VESTA_MEMORY_DEVICE));
    require(vesta_device_buffer_read(buffer, 0, bytes, host, VESTA_MEMORY_HOST));
    vesta_device_buffer_destroy(buffer);
    return host;
}

vesta_matrix *matrix_of_rows(vesta_context *context, vesta_crs_arrays rows, vesta_symmetry symmetry)
{
    vesta_compressed_layout layout;
    vesta_compressed_layout_init(&layout, sizeof layout);
    layout.rows = rows.rows;
    layout.columns = rows.columns;
    layout.starts = rows.row_starts;
    layout.indices = rows.column_indices;
    layout.start_bits = layout.index_bits = rows.index_bits;
    layout.symmetry = symmetry;
    vesta_matrix *matrix = NULL;
    require(vesta_matrix_create_compressed(context, &layout, &matrix));
    return matrix;
}

vesta_solver_report report_of(const vesta_solver *solver)
{
    vesta_solver_report report;
    vesta_solver_report_init(&report, sizeof report);
    require(vesta_solver_get_report(solver, &report));
    return report;
}

static vesta_memory_usage memory_usage(const vesta_context *context)
{
    vesta_memory_usage usage;
    vesta_memory_usage_init(&usage, sizeof usage);
    require(vesta_context_get_memory_usage(context, &usage));
    return usage;
}

int64_t peak_device_bytes(const vesta_context *context)
{
    return memory_usage(context).peak_device_bytes;
}

void meter_start(memory_meter *self, vesta_context *context)
{
    vesta_context_reset_peak_memory(context);
    self->others = memory_usage(context).device_bytes - self->held;
}

void meter_stop(memory_meter *self, const vesta_context *context)
{
    const vesta_memory_usage usage = memory_usage(context);
    self->held = usage.device_bytes - self->others;
    if (usage.peak_device_bytes - self->others > self->peak)
        self->peak = usage.peak_device_bytes - self->others;
}
