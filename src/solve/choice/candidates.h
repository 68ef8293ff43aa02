/* The state of VESTA_METHOD_AUTO: choose.c decides, and reason.c explains. */
#ifndef VESTA_SOLVE_CHOICE_CANDIDATES_H
#define VESTA_SOLVE_CHOICE_CANDIDATES_H

#include "solve/choice/prediction.h"
#include "solve/solver.h"

enum {
    MOST_REDUCTIONS = 2, /* With the hubs eliminated, and with them kept. */
    MOST_CANDIDATES = 3 * MOST_REDUCTIONS
};

typedef enum standing {
    STANDING_PREDICTED,
    STANDING_ANALYZED,
    STANDING_TOO_LARGE,
    STANDING_UNSUPPORTED
} standing;

typedef struct candidate {
    vesta_method method;
    const reduced_problem *problem; /* NULL for a dense matrix */
    prediction predicted;           /* Zeros for an iterative method. */
    standing standing;
    int64_t needed_bytes; /* In the whole context; 0 while that is not known. */
} candidate;

typedef struct chooser {
    vesta_solver *solver;
    vesta_solver_options options;
    int64_t limit;       /* of the context's memory */
    int64_t held, later; /* by others: now, and before the first factorization */
    reduced_problem problems[MOST_REDUCTIONS];
    candidate candidates[MOST_CANDIDATES];
    int count;
} chooser;

static inline bool is_iterative(const candidate *self)
{
    return self->method >= VESTA_METHOD_ITERATIVE_SCHUR;
}

/* Of one step, with its share of the analysis. */
double candidate_seconds(const candidate *self);

/* Writes the report's reason, which must be empty. */
void chooser_give_reason(const chooser *self, const candidate *chosen, vesta_solver_report *report);

#endif
