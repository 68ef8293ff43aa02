#include "record.h"

#include "support/report.h"

/* Null with another BLAS. */
__attribute__((weak)) const char *openblas_get_config(void);

static json_t *record;

void record_begin(const settings *chosen, const char *benchmark, const char *input,
                  const char *solver)
{
    record = json_object();
    record_text("benchmark", benchmark);
    record_text("input", input);
    record_text("solver", solver);
    record_text("asked_precision", vesta_precision_name(chosen->solver.precision));
    record_count("threads", chosen->threads);
    record_text("blas", openblas_get_config ? openblas_get_config() : "not OpenBLAS");
    record_text("vesta", vesta_version());
}

void record_text(const char *key, const char *text)
{
    report_set(record, key, report_text(text));
}

void record_number(const char *key, double number)
{
    report_set(record, key, json_real(number));
}

void record_count(const char *key, int64_t count)
{
    report_set(record, key, json_integer(count));
}

void record_series(const char *key, const series *times)
{
    json_object_update_new(
        record, json_pack("{s+o? s+o? s+i}", key, "_ms", json_real(series_median(times)), key,
                          "_first_ms", json_real(series_first(times)), key, "_runs", times->count));
}

void record_outcome(double error, const series *factor, const series *solve)
{
    record_number("backward_error", error);
    record_series("factor", factor);
    record_series("solve", solve);
}

void record_device(const vesta_context *context)
{
    vesta_device_properties properties;
    vesta_device_properties_init(&properties, sizeof properties);
    require(vesta_context_get_properties(context, &properties));
    record_text("device", properties.name);
}

void record_report(const vesta_solver_report *report, const memory_meter *memory)
{
    record_text("method", vesta_method_name(report->method));
    record_text("precision", vesta_precision_name(report->precision));
    record_text("fallback", vesta_fallback_name(report->fallback));
    record_count("refinement_steps", report->refinement_steps);
    record_text("ordering", vesta_ordering_name(report->ordering));
    record_count("levels", report->levels);
    record_count("reduced_columns", report->reduced_columns);
    record_count("factor_nonzeros", report->factor_nonzeros);
    record_number("factor_flops", report->factor_flops);
    record_count("predicted_peak_bytes", report->predicted_peak_bytes);
    record_count("predicted_fallback_bytes", report->predicted_fallback_bytes);
    if (memory)
        record_count("solver_peak_bytes", memory->peak);
}

void record_end(void)
{
    require_tool(report_print(record));
}

const char *solver_label(const vesta_context *context)
{
    return vesta_context_stream(context) ? "vesta-cuda" : "vesta-cpu";
}
