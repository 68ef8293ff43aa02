/* The passes that keep parameters and steps within bounds. Their formulas are formulas/bounds.h. */
#pragma once

#include <stdint.h>

typedef struct parameter_bounds {
    const double *lower, *upper; /* [parameter_count] Either may be NULL. */
    /* [parameter_count] The column whose step is added to each bounded one, or NULL for its own. */
    const int32_t *columns;
} parameter_bounds;

typedef struct box_arrays {
    parameter_bounds bounds;
    const int32_t *free_columns; /* Negative for a constant, which ignores its bounds; or NULL. */
    double *below, *above;       /* [columns] The limits on a step from the present point. */
    double *base;                /* [columns] A step within those limits. */
    double *unheld;              /* [columns] 0 where the step is held at a limit, and else 1. */
} box_arrays;

typedef enum box_pass_kind {
    /* Over the parameters. */
    BOX_MEASURE, /* Sets the limits at the point x, to the share `number` of the way to a bound. */
    BOX_PROJECT, /* Moves the point y inside. x is the step that has led there, or NULL. */

    /* Over the columns. */
    BOX_CLAMP,     /* y = x within the limits */
    BOX_OVERSHOOT, /* y = how many times the direction x covers the way from the base to a limit */
    BOX_ADVANCE,   /* y = base + x / number, within the limits */
    BOX_COMMIT,    /* The same into the base, and holds the columns that it takes to a limit. */
    BOX_BIND, /* Holds just those that the descent x presses on a limit. y = 1 for those let go. */
    BOX_DAMP  /* Raises the damping y of the held columns to `number` times the root of x. */
} box_pass_kind;

typedef struct box_pass {
    box_pass_kind kind;
    box_arrays box;
    double number;
    const double *x;
    double *y;
} box_pass;
