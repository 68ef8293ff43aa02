/* Why AUTO took a method, in words. */
#include "solve/chooser.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(vesta_solver_report *report,
                                                         const char *format, ...)
{
    const size_t used = strlen(report->method_reason);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(report->method_reason + used, sizeof report->method_reason - used, format,
                    arguments);
    va_end(arguments);
}

static void give_time(const candidate *self, vesta_solver_report *report)
{
    append(report, " %.2f ms", 1e3 * candidate_seconds(self));
    if (is_iterative(self))
        append(report, " at a guess of %.0f iterations", predict_iterations(self->problem));
}

static void give_cause(const chooser *self, vesta_solver_report *report)
{
    const candidate *chosen = self->chosen;
    if (self->first && is_iterative(chosen)) {
        append(report, "a switch to a direct method was tried in step %d and given up", self->step);
    } else if (self->first) {
        append(report, "switched in step %d from %s, which had become too slow", self->step,
               vesta_method_name(self->first->method));
    } else if (chosen == self->trial) {
        append(report,
               "its steps have not lost the time to analyze %s, whose own are predicted to "
               "take as long as %.0f iterations",
               vesta_method_name(self->rival->method), self->credit.step);
    } else if (chosen->last_resort) {
        append(report, "no direct method fits in memory");
    } else {
        append(report, "a step is predicted to take");
        give_time(chosen, report);
    }
}

static void give_others(const chooser *self, vesta_solver_report *report)
{
    for (const candidate *other = self->candidates; other < self->candidates + self->count;
         other++) {
        const char *name = vesta_method_name(other->method);
        if (other == self->chosen || other == self->first ||
            other->problem != self->chosen->problem)
            continue;
        if (other->standing == STANDING_TOO_LARGE) {
            append(report, "; %s does not fit in memory", name);
        } else if (other->standing != STANDING_UNSUPPORTED && !other->last_resort) {
            append(report, "; %s", name);
            give_time(other, report);
        }
    }
}

void chooser_give_reason(const chooser *self, vesta_solver_report *report)
{
    const candidate *chosen = self->chosen;
    if (!chosen->problem) {
        append(report, "the matrix is dense");
        return;
    }
    give_cause(self, report);
    if (!chosen->last_resort && chosen != self->trial)
        give_others(self, report);
    const block_partition *partition = &chosen->problem->partition;
    if (partition->eliminated_blocks > 0)
        append(report, "; eliminating %d blocks%s leaves %d columns", partition->eliminated_blocks,
               chosen->problem == self->problems ? "" : ", but not the most linked,",
               partition->kept_columns);
}
