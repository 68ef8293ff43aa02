#include "trial.h"

#include "suitesparse.h"
#include "support/report.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: vesta_accuracy [OPTION]...\n"
    "Holds every method, precision and back end to the bounds in docs/accuracy.md.\n"
    "  --backend NAME  only cuda, cpu, suitesparse or lapack\n"
    "  --data FOLDER   the public problems (default: $VESTA_TEST_DATA)\n"
    "  --quick         fewer and smaller problems\n"
    "  --json          every result on standard output, and the tables on standard error\n"
    "Exit status: 0 all bounds hold; 1 one is broken; 2 the suite cannot run.\n";

enum {
    CONTESTANTS = 4,
    METHODS = VESTA_METHOD_CG + 1,
    PRECISIONS = VESTA_PRECISION_EXTRA + 1,
    CERTIFIED_DIGITS = 4, /* From each of NIST's starts, but for at most */
    MOST_MISSED_STARTS = 1,
    MOST_UNFINISHED_STARTS = 2 /* With the default options. */
};

/* A line of the table. */
typedef struct tally {
    int solved, declined, fell_back, broken;
    double backward_error; /* The worst on a symmetric system. */
    double share_of_bound; /* The worst forward error, where it has a bound below 1. */
} tally;

typedef struct suite {
    const char *backend, *data;
    bool quick, json;
    FILE *text;
    json_t *results; /* Of the part that is running. NULL unless JSON was asked for. */
    contestant contestants[CONTESTANTS];
    int count, broken;
    tally tallies[CONTESTANTS][METHODS][PRECISIONS];
} suite;

static void enter_contestant(suite *self, const char *name, vesta_backend backend,
                             const vesta_reference *reference)
{
    if (self->backend && strcmp(self->backend, name) != 0)
        return;
    contestant entry = {name, NULL, reference};
    vesta_context_options options;
    vesta_context_options_init(&options, sizeof options);
    options.backend = backend;
    if (backend != VESTA_BACKEND_AUTO && vesta_context_create(&options, &entry.context) != VESTA_OK)
        (void)fprintf(self->text, "skipped %s: %s\n", name, vesta_error_message());
    else
        self->contestants[self->count++] = entry;
}

static json_t *describe_trial(const trial *run, const char *broken)
{
    json_t *json = json_object();
    report_set(json, "problem", json_string(run->problem->name));
    report_set(json, "kind", json_string(run->problem->kind));
    report_set(json, "condition", json_real(run->problem->condition));
    report_set(json, "backend", json_string(run->contestant->name));
    report_set(json, "method", json_string(vesta_method_name(run->method)));
    report_set(json, "precision", json_string(vesta_precision_name(run->precision)));
    report_set(json, "status", json_string(vesta_status_name(run->status)));
    report_set(json, "rank_deficient", json_boolean(run->deficient));
    report_set(json, "fallback", json_string(vesta_fallback_name(run->report.fallback)));
    report_set(json, "refinement_steps", json_integer(run->report.refinement_steps));
    report_set(json, "backward_error", json_real(run->backward_error));
    report_set(json, "forward_error", json_real(run->forward_error));
    report_set(json, "forward_bound", json_real(run->forward_bound));
    report_set(json, "digits", json_real(run->digits));
    report_set(json, "most_digits", json_real(run->most_digits));
    report_set(json, "broken", json_string(broken));
    return json;
}

static void record(suite *self, trial *run, const trial *plain, tally *line)
{
    const char *broken = trial_judge(run, plain);
    const bool solved = run->status == VESTA_OK && !run->deficient;
    line->solved += solved;
    line->declined += !solved;
    line->fell_back += run->report.fallback != VESTA_FALLBACK_NONE;
    line->broken += broken != NULL;
    self->broken += broken != NULL;
    if (run->problem->a.symmetric)
        line->backward_error = fmax(line->backward_error, run->backward_error);
    if (run->forward_bound < 1)
        line->share_of_bound = fmax(line->share_of_bound, run->forward_error / run->forward_bound);
    if (broken)
        (void)fprintf(self->text,
                      "BROKEN %s by %s %s %s: %s (%s; condition %.1e, backward %.1e, in double "
                      "%.1e, forward %.1e)\n",
                      run->problem->name, run->contestant->name, vesta_method_name(run->method),
                      vesta_precision_name(run->precision), broken, vesta_status_name(run->status),
                      run->problem->condition, run->backward_error, plain->backward_error,
                      run->forward_error);
    if (self->json)
        json_array_append_new(self->results, describe_trial(run, broken));
}

static void try_everything(suite *self, problem *task)
{
    problem_study(task);
    for (int who = 0; who < self->count; who++)
        for (vesta_method method = 0; method < METHODS; method++) {
            trial runs[PRECISIONS];
            for (vesta_precision precision = VESTA_PRECISION_DOUBLE; precision < PRECISIONS;
                 precision++) {
                trial *run = &runs[precision];
                *run = (trial){task, &self->contestants[who], method, .precision = precision};
                trial_run(run);
                if (run->status != VESTA_UNSUPPORTED)
                    record(self, run, &runs[VESTA_PRECISION_DOUBLE],
                           &self->tallies[who][method][precision]);
            }
        }
    problem_release(task);
}

static void print_table(const suite *self)
{
    (void)fprintf(self->text, "%-12s %-16s %-9s %6s %8s %9s %9s %13s %6s\n", "back end", "method",
                  "precision", "solved", "declined", "fell back", "backward", "forward/bound",
                  "broken");
    for (int who = 0; who < self->count; who++)
        for (vesta_method method = 0; method < METHODS; method++)
            for (vesta_precision precision = 0; precision < PRECISIONS; precision++) {
                const tally *line = &self->tallies[who][method][precision];
                if (line->solved + line->declined > 0)
                    (void)fprintf(self->text, "%-12s %-16s %-9s %6d %8d %9d %9.1e %13.2f %6d\n",
                                  self->contestants[who].name, vesta_method_name(method),
                                  vesta_precision_name(precision), line->solved, line->declined,
                                  line->fell_back, line->backward_error, line->share_of_bound,
                                  line->broken);
            }
}

static void try_nonlinear(suite *self, const contestant *solver, vesta_method method)
{
    const char *name = NULL;
    double digits[2];
    int starts = 0;
    int missed = 0;
    (void)fprintf(self->text, "NIST nonlinear by %s %s:", solver->name, vesta_method_name(method));
    for (int index = 0; nonlinear_trial(index, self->data, solver, method, &name, digits); index++)
        for (int start = 0; start < 2; start++, starts++) {
            missed += digits[start] < CERTIFIED_DIGITS;
            if (digits[start] < CERTIFIED_DIGITS)
                (void)fprintf(self->text, " missed %s from start %d;", name, start + 1);
            if (self->json)
                json_array_append_new(self->results,
                                      json_pack("{ss si ss ss so?}", "problem", name, "start",
                                                start + 1, "backend", solver->name, "method",
                                                vesta_method_name(method), "digits",
                                                json_real(digits[start])));
        }
    self->broken += missed > MOST_MISSED_STARTS;
    (void)fprintf(self->text, " %d of %d starts reach %d digits%s\n", starts - missed, starts,
                  CERTIFIED_DIGITS, missed > MOST_MISSED_STARTS ? ": BROKEN" : "");
}

static void try_nonlinear_defaults(suite *self, const contestant *solver, double scale)
{
    const char *name = NULL;
    ending endings[2];
    int counts[ENDING_FALSE + 1] = {0};
    (void)fprintf(self->text, "NIST nonlinear by %s's defaults, scaled by %g:", solver->name,
                  scale);
    for (int index = 0; nonlinear_default_trial(index, self->data, solver, scale, &name, endings);
         index++)
        for (int start = 0; start < 2; start++) {
            counts[endings[start]]++;
            if (endings[start] != ENDING_CERTIFIED)
                (void)fprintf(self->text, " %s from start %d %s;", name, start + 1,
                              endings[start] == ENDING_FALSE ? "converged falsely"
                                                             : "is unfinished");
        }
    const bool broken =
        counts[ENDING_FALSE] > 0 || counts[ENDING_UNFINISHED] > MOST_UNFINISHED_STARTS;
    self->broken += broken;
    (void)fprintf(self->text, " %d starts reach the certified cost%s\n", counts[ENDING_CERTIFIED],
                  broken ? ": BROKEN" : "");
}

static void run_linear(suite *self)
{
    problem task;
    for (int index = 0; problem_generate(index, self->quick, &task); index++)
        try_everything(self, &task);
    for (int index = 0; self->data && problem_read(index, self->quick, self->data, &task); index++)
        try_everything(self, &task);
    print_table(self);
}

static void run_nonlinear(suite *self)
{
    for (int who = 0; self->data && who < self->count; who++)
        if (self->contestants[who].context && !self->contestants[who].reference) {
            try_nonlinear(self, &self->contestants[who], VESTA_METHOD_DENSE_CHOLESKY);
            try_nonlinear(self, &self->contestants[who], VESTA_METHOD_DENSE_QR);
            try_nonlinear_defaults(self, &self->contestants[who], 1);
            try_nonlinear_defaults(self, &self->contestants[who], 1e-9);
            try_nonlinear_defaults(self, &self->contestants[who], 1e9);
        }
}

static json_t *run_part(suite *self, void (*part)(suite *))
{
    self->results = self->json ? json_array() : NULL;
    part(self);
    return self->results;
}

static void parse_arguments(suite *self, int count, char **words)
{
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'}, {"data", required_argument, NULL, 'd'},
        {"quick", no_argument, NULL, 'q'},         {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0}};
    int option = 0;
    while ((option = getopt_long(count, words, "", options, NULL)) != -1 && option != '?' &&
           option != 'h') {
        self->backend = option == 'b' ? optarg : self->backend;
        self->data = option == 'd' ? optarg : self->data;
        self->json |= option == 'j';
        self->quick |= option == 'q';
    }
    if (option != -1 || optind < count) {
        (void)fputs(USAGE, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? 0 : 2);
    }
    self->text = self->json ? stderr : stdout;
}

int main(int count, char **words)
{
    suite self = {.data = getenv("VESTA_TEST_DATA")};
    parse_arguments(&self, count, words);
    enter_contestant(&self, "cuda", VESTA_BACKEND_CUDA, NULL);
    enter_contestant(&self, "cpu", VESTA_BACKEND_CPU, NULL);
    if (suitesparse_reference())
        enter_contestant(&self, "suitesparse", VESTA_BACKEND_CPU, suitesparse_reference());
    else
        (void)fprintf(self.text, "skipped suitesparse: this program was built without it\n");
    enter_contestant(&self, "lapack", VESTA_BACKEND_AUTO, NULL);
    require(self.count > 0 ? VESTA_OK : VESTA_FAIL(VESTA_NO_DEVICE, "there is no such back end"));
    if (!self.data)
        (void)fprintf(self.text, "skipped the public problems: no folder was named\n");

    json_t *linear = run_part(&self, run_linear);
    json_t *nonlinear = run_part(&self, run_nonlinear);
    if (self.json)
        require(report_print(json_pack("{so so si}", "linear", linear, "nonlinear", nonlinear,
                                       "broken", self.broken)));
    (void)fprintf(self.text, "%d bounds are broken\n", self.broken);
    for (int who = 0; who < self.count; who++)
        vesta_context_destroy(self.contestants[who].context);
    return self.broken > 0;
}
