#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "formats/output.h"
#include "models/model.h"
#include "suitesparse.h"

double job_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

job job_begin(const arguments *asked)
{
    job self = {.asked = asked, .began = job_clock()};
    vesta_solver_options_init(&self.solver_options, sizeof self.solver_options);
    self.solver_options.method = asked->method;
    self.solver_options.precision = asked->precision;
    self.solver_options.rank_tolerance = asked->rank_tolerance;
    return self;
}

vesta_status job_check_output(const job *self)
{
    return self->asked->output ? output_check(self->asked->output) : VESTA_OK;
}

static vesta_status warm_device(const job *self)
{
    void *handle = NULL;
    RETURN_ON_FAILURE(
        from_library(vesta_context_vendor_handle(self->context, VESTA_VENDOR_CUBLAS, &handle)));
    return self->asked->command == COMMAND_OPTIMIZE ? model_load_kernels(self->context) : VESTA_OK;
}

vesta_status job_start_backend(job *self, bool small)
{
    const arguments *asked = self->asked;
    const double began = job_clock();
    if (asked->suitesparse) {
        self->solver_options.reference = suitesparse_reference();
        if (!self->solver_options.reference)
            return FAILURE(VESTA_NO_DEVICE, "this program was built without SuiteSparse");
    }
    vesta_context_options options;
    vesta_context_options_init(&options, sizeof options);
    const bool spares_gpu = small && asked->backend == VESTA_BACKEND_AUTO;
    options.backend = spares_gpu ? VESTA_BACKEND_CPU : asked->backend;
    options.threads = (int32_t)asked->threads;
    options.memory_budget = asked->memory_limit;
    RETURN_ON_FAILURE(from_library(vesta_context_create(&options, &self->context)));

    vesta_device_properties device;
    vesta_device_properties_init(&device, sizeof device);
    RETURN_ON_FAILURE(from_library(vesta_context_get_properties(self->context, &device)));
    self->backend = asked->suitesparse ? "suitesparse" : vesta_backend_name(device.backend);
    if (device.backend == VESTA_BACKEND_CUDA)
        RETURN_ON_FAILURE(warm_device(self));
    self->seconds.startup = job_clock() - began;
    job_progress(self, "back end %s: %s, %d host thread%s%s\n", self->backend, device.name,
                 device.threads, device.threads == 1 ? "" : "s",
                 spares_gpu ? "; the problem is too small to repay starting a GPU" : "");
    return VESTA_OK;
}

void job_note_method(job *self, vesta_method method, vesta_precision precision, const char *reason)
{
    self->method = method;
    self->precision = precision;
    (void)snprintf(self->reason, sizeof self->reason, "%s", reason);
    if (reason[0] != '\0')
        job_progress(self, "chose %s: %s\n", vesta_method_name(method), reason);
}

void job_progress(const job *self, const char *format, ...)
{
    if (self->asked->quiet)
        return;
    va_list values;
    va_start(values, format);
    (void)vfprintf(stderr, format, values);
    va_end(values);
}

void job_note_precision(job *self, vesta_precision precision, vesta_fallback fallback,
                        int32_t refinement_steps)
{
    self->precision = precision;
    self->fallback = fallback;
    self->refinement_steps = refinement_steps;
    if (fallback != VESTA_FALLBACK_NONE && self->asked->precision == VESTA_PRECISION_MIXED)
        (void)fprintf(stderr, "vesta: warning: mixed precision fell back to double (%s)\n",
                      vesta_fallback_name(fallback));
}

void job_summary(const job *self, const char *format, ...)
{
    const arguments *asked = self->asked;
    if (asked->quiet || asked->json)
        return;
    const bool stdout_taken = asked->output && strcmp(asked->output, "-") == 0;
    va_list values;
    va_start(values, format);
    (void)vfprintf(stdout_taken ? stderr : stdout, format, values);
    va_end(values);
}

static int64_t peak_device_bytes(const job *self)
{
    vesta_memory_usage usage;
    vesta_memory_usage_init(&usage, sizeof usage);
    const bool known =
        self->context && vesta_context_get_memory_usage(self->context, &usage) == VESTA_OK;
    return known ? usage.peak_device_bytes : 0;
}

static const char *status_name(vesta_status status)
{
    return status == FAILURE_CANNOT_WRITE ? "write failed" : vesta_status_name(status);
}

void job_open_json(const job *self, vesta_status status, json_writer *json)
{
    json_open(json, NULL, '{');
    json_string(json, "status", status_name(status));
    if (status != VESTA_OK)
        json_string(json, "message", failure_message());
    json_string(json, "backend", self->backend);
    json_string(json, "method",
                self->method == VESTA_METHOD_AUTO ? NULL : vesta_method_name(self->method));
    json_string(json, "method_reason", self->reason[0] == '\0' ? NULL : self->reason);
    json_string(json, "precision",
                self->precision == VESTA_PRECISION_AUTO ? NULL
                                                        : vesta_precision_name(self->precision));
    json_string(json, "fallback",
                self->fallback == VESTA_FALLBACK_NONE ? NULL : vesta_fallback_name(self->fallback));
    json_integer(json, "refinement_steps", self->refinement_steps);
    json_open(json, "seconds", '{');
    json_number(json, "read", self->seconds.read);
    json_number(json, "startup", self->seconds.startup);
    json_number(json, "analyze", self->seconds.analyze);
    json_number(json, "factor", self->seconds.factor);
    json_number(json, "solve", self->seconds.solve);
    json_number(json, "total", job_clock() - self->began);
    json_close(json, '}');
    json_integer(json, "peak_device_bytes", peak_device_bytes(self));
    json_integer(json, "linear_iterations", self->linear_iterations);
}

void job_end(job *self)
{
    vesta_context_destroy(self->context);
    self->context = NULL;
}
