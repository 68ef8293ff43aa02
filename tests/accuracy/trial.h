/* One solver on one problem, and the bounds that docs/accuracy.md holds it to. */
#pragma once

#include "problem.h"
#include "vesta/vesta.h"

typedef struct contestant {
    const char *name;
    vesta_context *context; /* NULL for LAPACK. */
    const vesta_reference *reference;
} contestant;

typedef struct trial {
    const problem *problem;
    const contestant *contestant;
    vesta_method method;
    vesta_precision precision;

    vesta_status status; /* VESTA_UNSUPPORTED where there is no such solver for the problem. */
    vesta_solver_report report;
    bool deficient; /* QR left columns out. */
    /* NaN where they do not apply. */
    double backward_error, forward_error, forward_bound, digits, most_digits;
} trial;

void trial_run(trial *self);

/* Returns the bound that is broken, or NULL. `plain` is the same solver's trial in FP64. */
const char *trial_judge(trial *self, const trial *plain);

/* The digits that Levenberg-Marquardt gets from each of NIST's two starts; false past the last. */
bool nonlinear_trial(int index, const char *folder, const contestant *solver, vesta_method method,
                     const char **name, double digits[2]);

typedef enum ending {
    ENDING_CERTIFIED,  /* At the certified cost. */
    ENDING_UNFINISHED, /* Above it, and the library says that it has not converged. */
    ENDING_FALSE       /* Above it, with a report of convergence. */
} ending;

/* How the default options end from each start, with the residuals times `scale`. */
bool nonlinear_default_trial(int index, const char *folder, const contestant *solver, double scale,
                             const char **name, ending endings[2]);
