/* Usage: PROGRAM [PATTERN]. Runs each test that matches, in a process of its own. */
#define _GNU_SOURCE
#include "criterion/criterion.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static plain_test *tests;

void plain_register(plain_test *test)
{
    test->next = tests;
    tests = test;
}

/* A fork alone will not do, since the BLAS has started OpenMP already. */
static int exit_status_of(const char *program, const plain_test *test)
{
    (void)fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        execl("/proc/self/exe", program, "--child", test->name, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    const bool ended = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);
    return ended ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    for (const plain_test *test = tests; count > 2 && test; test = test->next)
        if (strcmp(arguments[2], test->name) == 0) {
            test->body();
            return EXIT_SUCCESS;
        }
    int passed = 0;
    int failed = 0;
    int skipped = 0;
    for (const plain_test *test = tests; test; test = test->next) {
        if (count > 1 && fnmatch(arguments[1], test->name, FNM_EXTMATCH) != 0)
            continue;
        const int status = exit_status_of(arguments[0], test);
        if (status == EXIT_SUCCESS) {
            passed++;
        } else {
            printf("%s %s\n", status == PLAIN_SKIPPED ? "Skipped" : "Failed", test->name);
            ++*(status == PLAIN_SKIPPED ? &skipped : &failed);
        }
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed == 0 && passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
