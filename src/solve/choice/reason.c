/* Why AUTO took a method, in words. */
#include "solve/choice/candidates.h"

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

static void compare_times(const chooser *self, const candidate *chosen, vesta_solver_report *report)
{
    append(report, "a step is predicted to take %.2f ms", 1e3 * candidate_seconds(chosen));
    for (const candidate *other = self->candidates; other < self->candidates + self->count;
         other++) {
        const char *name = vesta_method_name(other->method);
        if (other == chosen || other->problem != chosen->problem || is_iterative(other))
            continue;
        if (other->standing == STANDING_TOO_LARGE)
            append(report, "; %s does not fit in memory", name);
        else if (other->standing != STANDING_UNSUPPORTED)
            append(report, "; %s %.2f ms", name, 1e3 * candidate_seconds(other));
    }
}

void chooser_give_reason(const chooser *self, const candidate *chosen, vesta_solver_report *report)
{
    if (!chosen->problem) {
        append(report, "the matrix is dense");
        return;
    }
    if (is_iterative(chosen))
        append(report, "no direct method fits in memory");
    else
        compare_times(self, chosen, report);
    const block_partition *partition = &chosen->problem->partition;
    if (partition->eliminated_blocks > 0)
        append(report, "; eliminating %d blocks%s leaves %d columns", partition->eliminated_blocks,
               chosen->problem == self->problems ? "" : ", but not the most linked,",
               partition->kept_columns);
}
