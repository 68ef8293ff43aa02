#include "settings.h"

#include <getopt.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Null with another BLAS. */
__attribute__((weak)) void openblas_set_num_threads(int threads);

static const char SHARED_USAGE[] =
    "  --threads N       host threads, for Vesta and its peers\n"
    "  --repeats N       timed runs after the first (7)\n"
    "  --seconds S       stop repeating an operation once it has taken this long in all (2)\n";

static const struct option OPTIONS[] = {{"backend", required_argument, NULL, 'b'},
                                        {"method", required_argument, NULL, 'm'},
                                        {"precision", required_argument, NULL, 'p'},
                                        {"ordering", required_argument, NULL, 'o'},
                                        {"threads", required_argument, NULL, 't'},
                                        {"repeats", required_argument, NULL, 'r'},
                                        {"systems", required_argument, NULL, 'n'},
                                        {"seconds", required_argument, NULL, 's'},
                                        {"huber", required_argument, NULL, 'H'},
                                        {"iterations", required_argument, NULL, 'i'},
                                        {"forcing", required_argument, NULL, 'f'},
                                        {"memory-limit", required_argument, NULL, 'M'},
                                        {"condition", required_argument, NULL, 'k'},
                                        {"solvers", required_argument, NULL, 'l'},
                                        {"reduced", no_argument, NULL, 'd'},
                                        {"converge", no_argument, NULL, 'C'},
                                        {"functor", no_argument, NULL, 'F'},
                                        {"utm", no_argument, NULL, 'U'},
                                        {"step", no_argument, NULL, 'S'},
                                        {"brief", no_argument, NULL, 'B'},
                                        {"trace", no_argument, NULL, 'T'},
                                        {"help", no_argument, NULL, 'h'},
                                        {NULL, 0, NULL, 0}};

static int32_t named_value(const char *(*name_of)(int32_t), const char *text)
{
    for (int32_t value = 0; name_of(value); value++)
        if (strcmp(name_of(value), text) == 0)
            return value;
    fail("\"%s\" is not a choice of that option", text);
}

static double number(const char *text, double least, double most)
{
    char *end = NULL;
    const double value = strtod(text, &end);
    if (end == text || *end != '\0' || !(value >= least && value <= most))
        fail("\"%s\" is not a number from %g to %g", text, least, most);
    return value;
}

static bool apply_switch(settings *self, int option)
{
    static const char letters[] = "dCFUSBT";
    bool *const switches[] = {&self->reduced, &self->converge, &self->functor, &self->utm,
                              &self->step,    &self->brief,    &self->trace};
    const char *found = strchr(letters, option);
    if (found)
        *switches[found - letters] = true;
    return found != NULL;
}

static bool apply_option(settings *self, int option, const char *text)
{
    self->has_precision |= option == 'p';
    if (option == 'b')
        self->backend = named_value(vesta_backend_name, text);
    else if (option == 'm')
        self->solver.method = named_value(vesta_method_name, text);
    else if (option == 'p')
        self->solver.precision = named_value(vesta_precision_name, text);
    else if (option == 'o')
        self->solver.ordering = named_value(vesta_ordering_name, text);
    else if (option == 't')
        self->threads = (int)number(text, 1, INT16_MAX);
    else if (option == 'r')
        self->repeats = (int)number(text, 0, MOST_REPEATS);
    else if (option == 'n')
        self->systems = (int)number(text, 1, INT32_MAX);
    else if (option == 's')
        self->seconds = number(text, 0, INFINITY);
    else if (option == 'H')
        self->huber_scale = number(text, 0, INFINITY);
    else if (option == 'i')
        self->minimize.max_iterations = (int32_t)number(text, 0, INT32_MAX);
    else if (option == 'f')
        self->minimize.forcing_tolerance = number(text, 0, 1);
    else if (option == 'M')
        self->memory_limit = (int64_t)(0x1p30 * number(text, 0, 1e6));
    else if (option == 'k')
        self->condition = number(text, 1, INFINITY);
    else if (option == 'l')
        self->solvers = text;
    else
        return apply_switch(self, option);
    return true;
}

/* Cuts the "=COST" off an input that ends so. */
static double take_known_cost(char *input)
{
    char *sign = strrchr(input, '=');
    if (!sign)
        return 0;
    char *end = NULL;
    const double cost = strtod(sign + 1, &end);
    if (!(cost > 0) || *end != '\0')
        return 0;
    *sign = '\0';
    return cost;
}

static _Noreturn void exit_with_usage(const char *usage, bool asked)
{
    (void)fprintf(asked ? stdout : stderr, "%s%s", usage, SHARED_USAGE);
    exit(asked ? EXIT_SUCCESS : 2);
}

void use_host_threads(int threads)
{
    omp_set_num_threads(threads);
    if (openblas_set_num_threads)
        openblas_set_num_threads(threads);
}

settings settings_parse(int argument_count, char **arguments, const char *usage)
{
    settings self = {.threads = omp_get_max_threads(), .repeats = 7, .systems = 1024, .seconds = 2};
    vesta_solver_options_init(&self.solver, sizeof self.solver);
    self.solver.precision = VESTA_PRECISION_DOUBLE;
    vesta_minimize_options_init(&self.minimize, sizeof self.minimize);
    int option = 0;
    while ((option = getopt_long(argument_count, arguments, "", OPTIONS, NULL)) != -1)
        if (!apply_option(&self, option, optarg))
            exit_with_usage(usage, option == 'h');
    self.input_count = argument_count - optind;
    self.inputs = arguments + optind;
    if (self.input_count == 0)
        exit_with_usage(usage, false);
    if (self.input_count > MOST_INPUTS)
        fail("give at most %d inputs", MOST_INPUTS);
    for (int i = 0; i < self.input_count; i++)
        self.known_costs[i] = take_known_cost(self.inputs[i]);
    use_host_threads(self.threads);
    return self;
}

bool settings_include(const settings *self, const char *solver)
{
    for (const char *name = self->solvers; name && *name; name += *name == ',') {
        const size_t length = strcspn(name, ",");
        if (length == strlen(solver) && strncmp(name, solver, length) == 0)
            return true;
        name += length;
    }
    return !self->solvers;
}

bool settings_want_more(const settings *self, const series *times)
{
    return series_wants_more(times, self->repeats, self->seconds);
}

void time_solver_once(vesta_context *context, vesta_solver *solver, const double *b, double *x,
                      series *factor, series *solve)
{
    vesta_solve_options on_device;
    vesta_solve_options_init(&on_device, sizeof on_device);
    on_device.b_memory = on_device.x_memory = VESTA_MEMORY_DEVICE;
    const double start = wait_and_read_clock(context);
    require(vesta_solver_factor(solver, NULL));
    const double factored = wait_and_read_clock(context);
    require(vesta_solver_solve(solver, b, x, &on_device));
    series_add(solve, wait_and_read_clock(context) - factored);
    series_add(factor, factored - start);
}

void time_solver(const settings *self, vesta_context *context, vesta_solver *solver,
                 const double *b, double *x, series *factor, series *solve)
{
    while (settings_want_more(self, factor))
        time_solver_once(context, solver, b, x, factor, solve);
}

vesta_context *settings_context(const settings *self, vesta_backend backend)
{
    vesta_context_options options;
    vesta_context_options_init(&options, sizeof options);
    options.backend = backend;
    options.threads = self->threads;
    options.memory_budget = self->memory_limit;
    vesta_context *context = NULL;
    require(vesta_context_create(&options, &context));
    void *handle = NULL;
    if (vesta_context_stream(context)) {
        require(vesta_context_vendor_handle(context, VESTA_VENDOR_CUBLAS, &handle));
        require(vesta_context_vendor_handle(context, VESTA_VENDOR_CUSOLVER, &handle));
    }
    return context;
}
