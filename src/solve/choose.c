/*
 * VESTA_METHOD_AUTO. Candidates are analyzed in the order of their predicted times. An analysis
 * tells the true memory, and for a sparse factor the true fill; if either rules the candidate out,
 * the next one is tried. No clock is read, so the choice repeats.
 */
#include "base/sizes.h"
#include "solve/prediction.h"
#include "solve/solver.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_REDUCTIONS = 2, /* With the hubs eliminated, and with them kept. */
    MOST_CANDIDATES = 3 * MOST_REDUCTIONS,
    UNSEEN_SHARE = 32 /* One part in this many of a device's memory is left to its other users. */
};

static const double mebibyte = 1 << 20;

typedef enum standing {
    STANDING_PREDICTED,
    STANDING_ANALYZED,
    STANDING_TOO_LARGE,
    STANDING_UNSUPPORTED
} standing;

typedef struct candidate {
    vesta_method method;
    const reduced_problem *problem; /* NULL for a dense matrix */
    prediction predicted;
    bool last_resort;
    standing standing;
    int64_t needed_bytes; /* In the whole context; 0 while that is not known. */
} candidate;

typedef struct chooser {
    vesta_solver *solver;
    const vesta_solver_options *options;
    int64_t limit;       /* of the context's memory */
    int64_t held, later; /* by others: now, and before the first factorization */
    reduced_problem problems[MOST_REDUCTIONS];
    candidate candidates[MOST_CANDIDATES];
    int count;
} chooser;

static double seconds_of(const candidate *self)
{
    return self->predicted.setup_seconds + self->predicted.form_seconds +
           self->predicted.factor_seconds;
}

static void add_candidate(chooser *self, const reduced_problem *problem, vesta_method method,
                          prediction predicted, bool last_resort)
{
    const bool fits =
        predicted.least_bytes <= (double)larger(self->limit - self->held - self->later, 0);
    self->candidates[self->count++] = (candidate){
        method, problem, predicted, last_resort, fits ? STANDING_PREDICTED : STANDING_TOO_LARGE, 0};
}

static vesta_status add_reduction(chooser *self, const uint8_t *spared, reduced_problem *problem)
{
    const vesta_matrix *matrix = problem->matrix = self->solver->matrix;
    const int threads = context_threads(matrix->context);
    arena *memory = &self->solver->choice;
    const partition_options wanted = {ELIMINATE_IF_MOST, self->options->elimination_groups,
                                      self->options->constant_blocks, threads, spared};
    VESTA_TRY(partition_create(&matrix->pattern, &wanted, memory, &problem->partition));
    VESTA_TRY(
        census_take(&matrix->pattern, &problem->partition, threads, memory, &problem->census));

    const bool schur = problem->partition.eliminated_blocks > 0;
    const vesta_method plain =
        matrix->symmetry == VESTA_GENERAL ? VESTA_METHOD_CGNR : VESTA_METHOD_CG;
    add_candidate(self, problem, schur ? VESTA_METHOD_DENSE_SCHUR : VESTA_METHOD_DENSE_CHOLESKY,
                  predict_dense(problem), false);
    add_candidate(self, problem, schur ? VESTA_METHOD_SPARSE_SCHUR : VESTA_METHOD_SPARSE_CHOLESKY,
                  predict_sparse(problem), false);
    /* The iterations for an exact solve depend on the values, and may be too many to wait for. */
    const bool exact =
        !self->solver->use.inexact || self->options->precision == VESTA_PRECISION_MIXED;
    add_candidate(self, problem, schur ? VESTA_METHOD_ITERATIVE_SCHUR : plain,
                  predict_iterative(problem),
                  exact || problem->partition.kept_columns <= ALWAYS_DENSE_COLUMNS);
    return VESTA_OK;
}

static vesta_status list_candidates(chooser *self)
{
    if (self->solver->matrix->is_dense) {
        add_candidate(self, NULL, VESTA_METHOD_DENSE_CHOLESKY, (prediction){0}, false);
        return VESTA_OK;
    }
    VESTA_TRY(add_reduction(self, NULL, &self->problems[0]));
    const uint8_t *hubs = self->problems[0].census.hubs;
    if (!hubs || self->options->elimination_groups)
        return VESTA_OK;
    return add_reduction(self, hubs, &self->problems[1]);
}

/* NULL when every one has been ruled out. */
static candidate *best_candidate(chooser *self)
{
    candidate *best = NULL;
    for (candidate *next = self->candidates; next < self->candidates + self->count; next++)
        if (next->standing <= STANDING_ANALYZED &&
            (!best || (next->last_resort == best->last_resort ? seconds_of(next) < seconds_of(best)
                                                              : best->last_resort)))
            best = next;
    return best;
}

static vesta_status analyze_candidate(const chooser *self, candidate *attempt)
{
    vesta_solver *solver = self->solver;
    vesta_solver_options options = *self->options;
    options.method = attempt->method;
    if (attempt->problem)
        solver->partition = attempt->problem->partition;
    VESTA_TRY(solver_analyze_method(solver, &options));
    int64_t to_come = 0;
    VESTA_TRY(solver_count_storage(solver, &to_come));
    attempt->needed_bytes = solver->device->memory.bytes + to_come + self->later;
    attempt->standing =
        attempt->needed_bytes <= self->limit ? STANDING_ANALYZED : STANDING_TOO_LARGE;
    attempt->predicted.setup_seconds = 0; /* It is spent, whatever is chosen. */
    if (solver->planned_seconds > 0)
        attempt->predicted.factor_seconds = solver->planned_seconds;
    return VESTA_OK;
}

static bool is_iterative(const candidate *self)
{
    return self->method >= VESTA_METHOD_ITERATIVE_SCHUR;
}

/* `last` is how the last analysis ended; its message still stands. */
static vesta_status explain_refusal(const chooser *self, vesta_status last)
{
    const candidate *leanest = NULL;
    double least = INFINITY;
    for (const candidate *next = self->candidates; next < self->candidates + self->count; next++) {
        double bytes = (double)next->needed_bytes;
        if (bytes == 0 && next->standing == STANDING_TOO_LARGE && is_iterative(next))
            bytes = predict_iterative_peak(next->problem) + (double)(self->held + self->later);
        if (bytes > 0 && bytes < least) {
            least = bytes;
            leanest = next;
        }
    }
    const memory_ledger *ledger = &self->solver->device->memory;
    const char *bound =
        self->limit == ledger->budget ? "the memory budget is" : "the device offers";
    if (leanest && least > (double)self->limit)
        return VESTA_FAIL(VESTA_OUT_OF_DEVICE_MEMORY,
                          "no method fits: the leanest, %s, needs %s%.0f bytes (%.1f MiB) in all, "
                          "and %s %" PRId64,
                          vesta_method_name(leanest->method), leanest->needed_bytes ? "" : "about ",
                          least, least / mebibyte, bound, self->limit);
    for (int i = 0;
         last != VESTA_OUT_OF_DEVICE_MEMORY && last != VESTA_TOO_LARGE && i < self->count; i++)
        if (self->candidates[i].standing == STANDING_TOO_LARGE)
            return VESTA_FAIL(VESTA_OUT_OF_DEVICE_MEMORY,
                              "no direct method fits, since %s %" PRId64 " bytes, and %s", bound,
                              self->limit, vesta_error_message());
    return first_failure(last, VESTA_OUT_OF_DEVICE_MEMORY);
}

__attribute__((format(printf, 2, 3))) static void append(vesta_solver_report *report,
                                                         const char *format, ...)
{
    const size_t used = strlen(report->reason);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(report->reason + used, sizeof report->reason - used, format, arguments);
    va_end(arguments);
}

static void give_reason(const chooser *self, const candidate *chosen, vesta_solver_report *report)
{
    if (!chosen->problem) {
        append(report, "the matrix is dense");
        return;
    }
    if (chosen->last_resort)
        append(report, "no direct method fits in memory");
    else
        append(report, "a step is predicted to take %.2f ms", 1e3 * seconds_of(chosen));
    for (const candidate *other = self->candidates; other < self->candidates + self->count;
         other++) {
        const char *name = vesta_method_name(other->method);
        if (other == chosen || other->problem != chosen->problem || chosen->last_resort)
            continue;
        if (other->standing == STANDING_TOO_LARGE)
            append(report, "; %s does not fit in memory", name);
        else if (other->standing != STANDING_UNSUPPORTED && !other->last_resort)
            append(report, "; %s %.2f ms", name, 1e3 * seconds_of(other));
    }
    const block_partition *partition = &chosen->problem->partition;
    if (partition->eliminated_blocks > 0)
        append(report, "; eliminating %d blocks%s leaves %d columns", partition->eliminated_blocks,
               chosen->problem == self->problems ? "" : ", but not the most linked,",
               partition->kept_columns);
}

/* Leaves the solver analyzed for the best candidate. */
static vesta_status settle(chooser *self)
{
    vesta_status status = VESTA_OK;
    for (candidate *attempt = best_candidate(self); attempt; attempt = best_candidate(self)) {
        status = analyze_candidate(self, attempt);
        if (status == VESTA_OUT_OF_DEVICE_MEMORY || status == VESTA_TOO_LARGE)
            attempt->standing = STANDING_TOO_LARGE;
        else if (status == VESTA_UNSUPPORTED)
            attempt->standing = STANDING_UNSUPPORTED;
        else
            VESTA_TRY(status);
        if (best_candidate(self) == attempt) {
            give_reason(self, attempt, &self->solver->report);
            return VESTA_OK;
        }
        solver_forget_method(self->solver);
    }
    return explain_refusal(self, status);
}

static int64_t memory_limit(const backend *device)
{
    const int64_t whole = device->properties.memory_bytes;
    const int64_t offered = whole > 0 ? whole - whole / UNSEEN_SHARE : INT64_MAX;
    return device->memory.budget > 0 ? smaller(device->memory.budget, offered) : offered;
}

vesta_status solver_choose_method(vesta_solver *solver, const vesta_solver_options *options)
{
    const vesta_matrix *matrix = solver->matrix;
    const int64_t values = matrix->values ? 0 : bytes_of_doubles(matrix->value_count);
    chooser self = {.solver = solver,
                    .options = options,
                    .limit = memory_limit(solver->device),
                    .held = solver->device->memory.bytes,
                    .later = values + solver->use.other_bytes};
    VESTA_TRY(list_candidates(&self));
    return settle(&self);
}
