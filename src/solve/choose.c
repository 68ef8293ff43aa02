/*
 * VESTA_METHOD_AUTO. Candidates are analyzed in the order of their predicted times. An analysis
 * tells the true memory, and for a sparse factor the true fill; if either rules the candidate out,
 * the next one is tried. No clock is read, so the choice repeats.
 *
 * The iterations that a step needs cannot be told from the pattern, so the optimizer rents before
 * it buys: it iterates until the time lost against direct steps would have paid for their analysis.
 */
#include "base/sizes.h"
#include "solve/chooser.h"

#include <math.h>

enum {
    UNSEEN_SHARE = 32 /* One part in this many of a device's memory is left to its other users. */
};

static const double mebibyte = 1 << 20;

/* An analysis is repaid over about this many steps. */
static const double typical_steps = 8;

/* A trial must put off an analysis of this length, and allow the iterations of an easy step. */
static const double least_trial_seconds = 1e-3;
static const double least_trial_iterations = 8;

/* CGNR's steps are poorer and it cannot finish, so it puts off only a wait that people notice. */
static const double least_cgnr_trial_seconds = 25e-3;

double candidate_seconds(const candidate *self)
{
    /* An analysis that has been made is spent, whatever is chosen. */
    const double setup = self->standing == STANDING_PREDICTED ? self->predicted.setup_seconds : 0;
    return setup / typical_steps + self->predicted.form_seconds + self->predicted.factor_seconds;
}

static double room_of(const chooser *self)
{
    return (double)larger(self->limit - self->held - self->later, 0);
}

static void add_candidate(chooser *self, const reduced_problem *problem, vesta_method method,
                          prediction predicted, bool last_resort)
{
    const bool fits = predicted.least_bytes <= room_of(self);
    self->candidates[self->count++] = (candidate){
        method, problem, predicted, last_resort, fits ? STANDING_PREDICTED : STANDING_TOO_LARGE, 0};
}

static vesta_status add_reduction(chooser *self, const uint8_t *spared, reduced_problem *problem)
{
    const vesta_matrix *matrix = problem->matrix = self->solver->matrix;
    const int threads = context_threads(matrix->context);
    arena *memory = &self->solver->choice;
    const partition_options wanted = {ELIMINATE_IF_MOST, self->options.elimination_groups,
                                      self->options.constant_blocks, threads, spared};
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
        !self->solver->use.inexact || self->options.precision == VESTA_PRECISION_MIXED;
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
    if (!hubs || self->options.elimination_groups)
        return VESTA_OK;
    return add_reduction(self, hubs, &self->problems[1]);
}

static bool precedes(const candidate *self, const candidate *other)
{
    return self->last_resort == other->last_resort
               ? candidate_seconds(self) < candidate_seconds(other)
               : other->last_resort;
}

/* NULL when every one has been ruled out. */
static candidate *fastest(chooser *self, bool direct_only)
{
    candidate *best = NULL;
    for (candidate *next = self->candidates; next < self->candidates + self->count; next++)
        if (next->standing <= STANDING_ANALYZED && !(direct_only && is_iterative(next)) &&
            (!best || precedes(next, best)))
            best = next;
    return best;
}

static candidate *best_candidate(chooser *self)
{
    return self->trial && self->trial->standing <= STANDING_ANALYZED ? self->trial
                                                                     : fastest(self, false);
}

/* A switch that fails must find room to analyze the iterative method again. */
static bool may_switch_from(const chooser *self, const candidate *start)
{
    return is_iterative(start) && !start->last_resort &&
           predict_iterative_peak(start->problem) <= room_of(self);
}

/* The candidate to start with although a direct one is predicted to be faster, or NULL. */
static candidate *find_trial(chooser *self)
{
    const candidate *best = fastest(self, false);
    if (!best || is_iterative(best) || best->predicted.setup_seconds < least_trial_seconds)
        return NULL;
    const break_even price = predict_break_even(best->problem, best->predicted);
    if (price.step + price.setup < least_trial_iterations)
        return NULL;
    const bool long_wait = best->predicted.setup_seconds >= least_cgnr_trial_seconds;
    for (candidate *next = self->candidates; next < self->candidates + self->count; next++)
        if ((next->method == VESTA_METHOD_ITERATIVE_SCHUR || long_wait) &&
            next->problem == best->problem && may_switch_from(self, next))
            return next;
    return NULL;
}

static void adopt(chooser *self, candidate *chosen)
{
    self->chosen = chosen;
    self->rival = fastest(self, true);
    if (self->rival && may_switch_from(self, chosen)) {
        self->credit = predict_break_even(chosen->problem, self->rival->predicted);
        self->solver->chooser = self;
    }
    chooser_give_reason(self, &self->solver->report);
}

static vesta_status analyze_candidate(const chooser *self, candidate *attempt)
{
    vesta_solver *solver = self->solver;
    vesta_solver_options options = self->options;
    options.method = attempt->method;
    if (attempt->problem)
        solver->partition = attempt->problem->partition;
    VESTA_TRY(solver_analyze_method(solver, &options));
    int64_t to_come = 0;
    VESTA_TRY(solver_count_storage(solver, &to_come));
    attempt->needed_bytes = solver->device->memory.bytes + to_come + self->later;
    attempt->standing =
        attempt->needed_bytes <= self->limit ? STANDING_ANALYZED : STANDING_TOO_LARGE;
    if (solver->planned_seconds > 0)
        attempt->predicted.factor_seconds = solver->planned_seconds;
    return VESTA_OK;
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
            adopt(self, attempt);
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
    chooser *self = NULL;
    VESTA_TRY(ARENA_ARRAY(&solver->choice, self, 1));
    *self = (chooser){.solver = solver,
                      .options = *options,
                      .limit = memory_limit(solver->device),
                      .held = solver->device->memory.bytes,
                      .later = values + solver->use.other_bytes};
    VESTA_TRY(list_candidates(self));
    self->trial = find_trial(self);
    return settle(self);
}

int64_t solver_allowed_iterations(const vesta_solver *solver)
{
    const chooser *self = solver->chooser;
    const double allowed = self ? self->credit.step + self->credit.setup + 1 : INFINITY;
    return allowed < INT32_MAX ? (int64_t)allowed : INT64_MAX;
}

bool solver_charge_iterations(vesta_solver *solver, int64_t iterations)
{
    chooser *self = solver->chooser;
    if (!self)
        return false;
    const bool spent = iterations >= solver_allowed_iterations(solver);
    self->credit.setup -= fmax((double)iterations - self->credit.step, 0);
    return spent;
}

bool solver_cannot_finish(const vesta_solver *solver)
{
    const chooser *self = solver->chooser;
    return self && self->chosen == self->trial && self->trial->method == VESTA_METHOD_CGNR;
}

vesta_status solver_reconsider(vesta_solver *solver, int32_t step)
{
    chooser *self = solver->chooser;
    /* Steps tend to get harder, so the rival wins unless its factor fills in far past the guess. */
    const prediction direct = self->rival->predicted;
    prediction *iterating = &self->chosen->predicted;
    iterating->factor_seconds =
        fmax(iterating->factor_seconds,
             2 * (direct.setup_seconds + direct.form_seconds + direct.factor_seconds));
    self->first = self->chosen;
    self->step = step;
    self->trial = NULL;
    /* The caller now holds all that it had announced. */
    self->held += self->later;
    self->later = solver->use.other_bytes = 0;
    solver_forget_method(solver);
    return settle(self);
}
