/*
 * What `vesta optimize` asks of each sort of input. When a function fails, error_message() says
 * why.
 */
#pragma once

#include "support/command_line.h"
#include "support/status.h"

BEGIN_C_LINKAGE

typedef struct problem problem;

typedef struct problem_operations {
    /* Adds the parameters and the residuals to an empty model, as `asked` wants them. */
    vesta_status (*build)(problem *self, const arguments *asked, vesta_model *model);

    /* Takes the values of that model, for write(). */
    vesta_status (*take_result)(problem *self, vesta_model *model);
    vesta_status (*write)(const problem *self, const char *path);

    /* After VESTA_NOT_FINITE, may restate the message in the input's own terms. May be NULL. */
    void (*explain_not_finite)(const problem *self);

    /* Accepts a problem that was only partly read. */
    void (*destroy)(problem *self);
} problem_operations;

/* A problem's own state is a struct that starts with this one. */
struct problem {
    const problem_operations *operations;
    int64_t jacobian_values; /* Roughly, to tell a small problem from a large one. */
    int64_t information_matrices;
    char description[160]; /* One line for people, without its end. */
};

/*
 * Reads a BAL file, a g2o file or a COLMAP folder, and refuses the options that do not apply to it.
 * Destroy the result after a failure too.
 */
VESTA_NODISCARD vesta_status problem_read(const arguments *asked, problem **result);

/* Finds out whether the result could be written in the input's form, before that is read. */
VESTA_NODISCARD vesta_status problem_check_output(const arguments *asked);

/* Accepts NULL. */
void problem_destroy(problem *self);

END_C_LINKAGE
