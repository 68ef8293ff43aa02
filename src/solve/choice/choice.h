/* A choice turns a solver's options into a method and its refiner, and settles what is AUTO. */
#pragma once

#include "solve/refine/refiner.h"

typedef struct method_choice {
    arena host; /* Outlasts the methods that are tried, and holds the chosen one's partition. */
    reblocking reblocked;
    char reason[sizeof((vesta_solver_report *)0)->method_reason]; /* Empty unless AUTO chose. */
    double step_seconds; /* As AUTO predicts a factorization and a solve, if they are direct. */
    /* If AUTO took QR for the sake of dense rows, a copy of the options; else NULL. */
    vesta_solver_options *cholesky_options;
} method_choice;

/* Analyzes a blank refiner and its blank method. May stop part-way. */
VESTA_NODISCARD vesta_status choice_make(method_choice *self, const vesta_solver_options *options,
                                         refiner *chosen);

/* After the method, and in the matrix's context. Takes a choice of zeros too. */
void choice_release(method_choice *self);

/* choice_make() for a method that the options name: families.c. */
VESTA_NODISCARD vesta_status choice_analyze_named(const vesta_solver_options *options,
                                                  bool keeps_digits, refiner *chosen);

/* Takes a method that was analyzed for DOUBLE on to MIXED or EXTRA, if that is due: precision.c. */
VESTA_NODISCARD vesta_status choice_settle_precision(vesta_precision asked, refiner *chosen);
