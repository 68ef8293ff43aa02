/* The speed and the memory of the tool's readers. */
#include "common/dataset.h"
#include "common/record.h"
#include "formats/matrix_market.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static const char USAGE[] = "Usage: bench_read [OPTION...] FILE\n"
                            "Times the reading of a .g2o, .mtx or BAL file, in processor time with "
                            "the kernel's included.\n";

static double processor_milliseconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return 1e3 * (double)used.tv_sec + 1e-6 * (double)used.tv_nsec;
}

/* getrusage() would count the peak of the program that started this one. */
static int64_t peak_resident_bytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            (void)fclose(status);
            return 1024 * strtoll(line + strlen(key), NULL, 10);
        }
    }
    fail("/proc/self/status does not give the peak memory");
}

static double time_reading(const char *path)
{
    bal_problem bundle = {0};
    g2o_graph graph = {0};
    market_matrix matrix = {0};
    const double began = processor_milliseconds();
    require_tool(has_extension(path, ".g2o")   ? g2o_read(path, &graph)
                 : has_extension(path, ".mtx") ? matrix_market_read(path, &matrix)
                                               : bal_read(path, &bundle));
    const double milliseconds = processor_milliseconds() - began;
    bal_release(&bundle);
    g2o_release(&graph);
    matrix_market_release(&matrix);
    return milliseconds;
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    const char *path = chosen.inputs[0];
    struct stat facts;
    if (chosen.input_count != 1)
        fail("name one file: a process has only one peak of memory");
    if (stat(path, &facts) != 0)
        fail("there is no %s", path);

    series times = {0};
    const int64_t at_start = peak_resident_bytes();
    series_add(&times, time_reading(path));
    const int64_t peak = peak_resident_bytes() - at_start;
    while (settings_want_more(&chosen, &times))
        series_add(&times, time_reading(path));

    record_begin(&chosen, "read", path, "vesta-cpu");
    record_count("bytes", facts.st_size);
    record_series("total", &times);
    record_count("peak_host_bytes", peak);
    record_end();
    return 0;
}
