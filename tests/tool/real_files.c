/* The whole tool against pipes, full disks, false headers and untidy graphs. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"
#include "formulas/models/poses.h"
#include "process.h"
#include "samples.h"

SCRATCH_SUITE(real_files);

static void write_bundle(const char *path)
{
    bal_problem bundle = sample_bundle(4, 20, 1);
    ASSERT_OK(bal_write(path, &bundle));
    bal_release(&bundle);
}

/* Starts the tool with "pipe" among its words, and returns once it has opened that to read. */
static pid_t start_at_pipe(const char *words, int *writing_end)
{
    cr_assert(mkfifo("pipe", 0600) == 0);
    const pid_t tool = start_tool(-1, words);
    *writing_end = open("pipe", O_WRONLY);
    cr_assert(*writing_end >= 0 && unlink("pipe") == 0);
    return tool;
}

Test(real_files, a_pipe_may_carry_any_form)
{
    static const char *const names[] = {"f", "f.gz", "f.bz2", "f.xz", "f.zst"};
    for (size_t i = 0; i < COUNT(names); i++) {
        write_bundle(names[i]);
        size_t size = 0;
        const char *bytes = read_file(names[i], &size);
        int end = -1;
        const pid_t tool =
            start_at_pipe("optimize - --backend cpu --iterations 0 -o - <pipe", &end);
        cr_assert(write(end, bytes, size) == (ssize_t)size && close(end) == 0);
        const outcome run = finish_tool(tool);
        cr_expect(run.exit_status == 0 && strcmp(run.output, read_file("f", NULL)) == 0, "%s",
                  run.errors);
    }
}

Test(real_files, an_interrupt_while_reading_leaves_the_old_file)
{
    write_file("out", "old");
    int end = -1;
    const pid_t tool = start_at_pipe("optimize pipe -o out", &end);
    cr_assert(kill(tool, SIGINT) == 0);
    cr_expect(finish_tool(tool).exit_status == 130);
    close(end);
    cr_expect_str_eq(read_file("out", NULL), "old");
    cr_expect(scratch_file_count() == 1);
}

Test(real_files, an_interrupt_ends_a_write_to_a_pipe_that_nobody_reads)
{
    bal_problem bundle = sample_bundle(4, 2000, 1);
    ASSERT_OK(bal_write("f", &bundle));
    bal_release(&bundle);
    cr_assert(mkfifo("pipe", 0600) == 0);
    const pid_t tool = start_tool(-1, "optimize f --backend cpu --iterations 0 -o pipe");
    const int end = open("pipe", O_RDONLY);
    cr_assert(end >= 0 && kill(tool, SIGINT) == 0);
    /* Asks for no data, so it returns when the writer has gone. */
    cr_expect(poll(&(struct pollfd){.fd = end}, 1, 60000) == 1);
    close(end);
    cr_expect(finish_tool(tool).exit_status == 130);
}

/* A limit on the size of files, which the tool inherits, stands in for the disk. */
Test(real_files, a_disk_that_fills_up_exits_with_3_and_leaves_the_old_file)
{
    write_bundle("f");
    const char *old = read_file("f", NULL);
    struct rlimit usual;
    cr_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(old) / 2, usual.rlim_max});
    const pid_t tool = start_tool(-1, "optimize f --backend cpu --iterations 1 --json -o f");
    setrlimit(RLIMIT_FSIZE, &usual);
    const outcome run = finish_tool(tool);
    cr_expect(run.exit_status == 3 && number_in(run.report, "iterations") == 1);
    EXPECT_CONTAINS(run.errors, "cannot write f: File too large");
    cr_expect(strcmp(read_file("f", NULL), old) == 0 && scratch_file_count() == 1);
}

Test(real_files, a_header_that_claims_too_much_takes_little_memory)
{
    static const char *const cases[][2] = {
        {"optimize f", "1 1 1000000000000|0 0 1 1"},
        {"optimize f", "100000000 100000000 1000000000|0 0 1 1"},
        {"solve f", "@ coordinate real general|1000000 1000000 1000000000000|1 1 1"},
        {"solve f", "@ coordinate real general|1000000 1000000 2000000000|1 1 1"},
        {"solve f", "@ coordinate real symmetric|2000000 2000000 1|1 1 1"},
        {"solve f", "@ array real general|1000000 1000000|1"},
        {"solve a f", "@ coordinate real general|1000000 1000000 1|1 1 1"}};
    write_file("a", "%%MatrixMarket matrix coordinate real general\n1000000 1 1\n1 1 1\n");
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("f", replaced(replaced(cases[i][1], "|", "\n"), "@", "%%MatrixMarket matrix"));
        EXPECT_CONTAINS(run_json(2, cases[i][0]).errors, cases[i][1][0] == '@' ? "f:2: " : "f:1: ");
    }
    struct rusage children;
    cr_assert(getrusage(RUSAGE_CHILDREN, &children) == 0);
    cr_expect(children.ru_maxrss < 1000000000 / 1024, "%ld KiB", children.ru_maxrss);
}

static char *with_lines_reversed(const char *lines)
{
    char *result = formatted("%s", "");
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        result = formatted("%.*s\n%s", (int)(end - lines), lines, result);
    return result;
}

static void scale_quaternions(int64_t count, double *poses)
{
    for (int64_t i = 0; i < count * SPATIAL_POSE; i++)
        poses[i] *= i % SPATIAL_POSE < 3 ? 1 : i / SPATIAL_POSE % 2 ? 0.97 : -40;
}

Test(real_files, the_order_of_records_and_the_length_of_quaternions_change_only_rounding)
{
    g2o_graph graph = sample_graph(3, 12, 0.1);
    ASSERT_OK(g2o_write("clean", &graph));
    scale_quaternions(graph.vertices, graph.poses);
    scale_quaternions(graph.edges, graph.measurements);
    ASSERT_OK(g2o_write("untidy", &graph));
    g2o_release(&graph);
    write_file("untidy", with_lines_reversed(read_file("untidy", NULL)));
    const outcome clean = run_json(0, "optimize clean --iterations 3");
    const outcome untidy = run_json(0, "optimize untidy --iterations 3");
    static const char *const keys[] = {"initial_cost", "final_cost"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        const double cost = number_in(clean.report, keys[i]);
        EXPECT_CLOSE(number_in(untidy.report, keys[i]), cost, 1e-9 * cost);
    }
}

Test(real_files, a_matrix_given_to_optimize_is_called_one)
{
    write_file("f", "% note\n%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1\n");
    EXPECT_CONTAINS(run_json(2, "optimize f").errors, "f:2: this is a Matrix Market file");
}
