/*
 * VESTA_METHOD_AUTO. Candidates are analyzed in the order of their predicted times. An analysis
 * tells the true memory, and for a sparse factor the true fill; if either rules the candidate out,
 * the next one is tried. No clock is read, so the choice repeats.
 *
 * An iterative method is taken only when no factor fits. The iterations for an exact solve depend
 * on the values, and may be too many to wait for. A solve that is cut short points in another
 * direction, and can lead an optimizer to another minimum.
 */
#include "base/sizes.h"
#include "solve/choice/candidates.h"
#include "solve/refine/refinement.h"

#include <math.h>

enum {
    UNSEEN_SHARE = 32 /* One part in this many of a device's memory is left to its other users. */
};

static const double mebibyte = 1 << 20;

/* An analysis is repaid over about this many steps. */
static const double typical_steps = 8;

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
                          prediction predicted)
{
    const bool fits = predicted.least_bytes <= room_of(self);
    self->candidates[self->count++] =
        (candidate){method, problem, predicted, fits ? STANDING_PREDICTED : STANDING_TOO_LARGE, 0};
}

static vesta_status add_reduction(chooser *self, const uint8_t *spared, reduced_problem *problem)
{
    const vesta_matrix *matrix = problem->matrix = self->solver->matrix;
    const int threads = context_threads(matrix->context);
    arena *memory = &self->solver->choice;
    const partition_options wanted = {ELIMINATE_IF_MOST, self->options.elimination_groups,
                                      self->options.constant_blocks, threads, spared};
    VESTA_TRY(partition_create(&matrix->pattern, &wanted, memory, &problem->partition));
    VESTA_TRY(pattern_statistics_estimate(&matrix->pattern, &problem->partition, threads, memory,
                                          &problem->statistics));

    const bool schur = problem->partition.eliminated_blocks > 0;
    const vesta_method plain =
        matrix->symmetry == VESTA_GENERAL ? VESTA_METHOD_CGNR : VESTA_METHOD_CG;
    add_candidate(self, problem, schur ? VESTA_METHOD_DENSE_SCHUR : VESTA_METHOD_DENSE_CHOLESKY,
                  predict_dense(problem));
    add_candidate(self, problem, schur ? VESTA_METHOD_SPARSE_SCHUR : VESTA_METHOD_SPARSE_CHOLESKY,
                  predict_sparse(problem));
    add_candidate(self, problem, schur ? VESTA_METHOD_ITERATIVE_SCHUR : plain, (prediction){0});
    return VESTA_OK;
}

static vesta_status list_candidates(chooser *self)
{
    if (self->solver->matrix->is_dense) {
        add_candidate(self, NULL, VESTA_METHOD_DENSE_CHOLESKY, (prediction){0});
        return VESTA_OK;
    }
    VESTA_TRY(add_reduction(self, NULL, &self->problems[0]));
    const uint8_t *hubs = self->problems[0].statistics.hubs;
    if (!hubs || self->options.elimination_groups)
        return VESTA_OK;
    return add_reduction(self, hubs, &self->problems[1]);
}

static bool precedes(const candidate *self, const candidate *other)
{
    return is_iterative(self) == is_iterative(other)
               ? candidate_seconds(self) < candidate_seconds(other)
               : is_iterative(other);
}

/* NULL when every one has been ruled out. */
static candidate *best_candidate(chooser *self)
{
    candidate *best = NULL;
    for (candidate *next = self->candidates; next < self->candidates + self->count; next++)
        if (next->standing <= STANDING_ANALYZED && (!best || precedes(next, best)))
            best = next;
    return best;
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
    const bool refines = self->solver->use.keeps_digits && !self->options.damped;
    const double refining = refines ? refinement_most_bytes(self->solver->matrix) : 0;
    for (const candidate *next = self->candidates; next < self->candidates + self->count; next++) {
        double bytes = (double)next->needed_bytes;
        if (bytes == 0 && next->standing == STANDING_TOO_LARGE && is_iterative(next))
            bytes = predict_iterative_peak(next->problem) + (double)(self->held + self->later) +
                    refining;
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
            chooser_give_reason(self, attempt, &self->solver->report);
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
                    .options = *options,
                    .limit = memory_limit(solver->device),
                    .held = solver->device->memory.bytes,
                    .later = values + solver->use.other_bytes};
    VESTA_TRY(list_candidates(&self));
    return settle(&self);
}
