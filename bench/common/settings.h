/* The command line that the benchmark programs share. Each uses the options that apply to it. */
#pragma once

#include "base/linkage.h"
#include "measure.h"

BEGIN_C_LINKAGE

/* A whole solve ends at this multiple of the known cost. */
#define COST_MARGIN 1.001

enum {
    MOST_INPUTS = 64
};

typedef struct settings {
    vesta_backend backend;
    vesta_solver_options solver;
    bool has_precision; /* Whether it was given. If not, `solver` has DOUBLE. */
    vesta_minimize_options minimize;
    int64_t memory_limit; /* 0 for none. */
    int threads;
    int repeats;
    int systems; /* in a batch */
    double seconds;
    double huber_scale;  /* 0 if not given. */
    double condition;    /* 0 if not given. */
    const char *solvers; /* Names parted by commas; NULL for all. */
    bool reduced, converge, functor, utm, step, brief, trace;
    int input_count;
    char **inputs;
    double known_costs[MOST_INPUTS]; /* From inputs of the form FILE=COST; else 0. */
} settings;

/* Also gives OpenMP and the BLAS the chosen threads, so that peers get what Vesta gets. */
settings settings_parse(int argument_count, char **arguments, const char *usage);

void use_host_threads(int threads);
bool settings_include(const settings *self, const char *solver);
bool settings_want_more(const settings *self, const series *times);

/* Factors without damping and solves, as often as the settings ask. b and x are on the device. */
void time_solver(const settings *self, vesta_context *context, vesta_solver *solver,
                 const double *b, double *x, series *factor, series *solve);
void time_solver_once(vesta_context *context, vesta_solver *solver, const double *b, double *x,
                      series *factor, series *solve);

/* A warm context: the vendor libraries that the solvers use have started. */
vesta_context *settings_context(const settings *self, vesta_backend backend);

END_C_LINKAGE
