#define _GNU_SOURCE
#include "fixture.h"

#include <dirent.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct kept_string {
    struct kept_string *next;
    char characters[];
} kept_string;

static kept_string *kept_strings;
static char *scratch;
static char home[PATH_MAX];

static char *keep(size_t length)
{
    kept_string *string = calloc(1, sizeof *string + length + 1);
    if (!string)
        abort();
    string->next = kept_strings;
    kept_strings = string;
    return string->characters;
}

char *formatted(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, values);
    va_end(values);
    char *string = keep(length);
    va_start(values, format);
    vsnprintf(string, length + 1, format, values);
    va_end(values);
    return string;
}

char *replaced(const char *string, const char *old, const char *replacement)
{
    char *result = keep(strlen(string) * (strlen(replacement) + 1));
    char *to = result;
    while (*string) {
        if (strncmp(string, old, strlen(old)) == 0) {
            to = stpcpy(to, replacement);
            string += strlen(old);
        } else {
            *to++ = *string++;
        }
    }
    return result;
}

void scratch_enter(void)
{
    const char *parent = getenv("TMPDIR");
    scratch = formatted("%s/vesta-test-XXXXXX", parent && parent[0] == '/' ? parent : "/tmp");
    cr_assert(getcwd(home, sizeof home) && mkdtemp(scratch) && chdir(scratch) == 0);
}

int scratch_file_count(void)
{
    int count = 0;
    DIR *directory = opendir(scratch);
    if (!directory)
        return -1;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(directory);
    return count;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void scratch_leave(void)
{
    const int open_folders = 8;
    nftw(scratch, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS);
}

const char *write_bytes(const char *path, const void *bytes, size_t count)
{
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
    return path;
}

const char *write_file(const char *path, const char *contents)
{
    return write_bytes(path, contents, strlen(contents));
}

char *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    cr_assert(file && fseek(file, 0, SEEK_END) == 0, "cannot read %s", path);
    const size_t length = (size_t)ftell(file);
    char *contents = keep(length);
    rewind(file);
    cr_assert(fread(contents, 1, length, file) == length && fclose(file) == 0);
    if (size)
        *size = length;
    return contents;
}

/* A relative path counts from where the tests were started. */
static const char *path_from_environment(const char *variable)
{
    const char *path = getenv(variable);
    if (!path || path[0] == '\0')
        return NULL;
    return path[0] == '/' ? path : formatted("%s/%s", home, path);
}

const char *data_file(const char *name)
{
    const char *folder = path_from_environment("VESTA_TEST_DATA");
    if (!folder)
        cr_skip_test("VESTA_TEST_DATA is not set");
    return formatted("%s/%s", folder, name);
}

const char *tool_path(void)
{
    const char *named = path_from_environment("VESTA_TOOL");
    if (named)
        return named;
    char *self = keep(PATH_MAX);
    cr_assert(readlink("/proc/self/exe", self, PATH_MAX) > 0);
    const char *folder = dirname(self);
    const char *beside = formatted("%s/vesta", folder);
    return access(beside, X_OK) == 0 ? beside : formatted("%s/../vesta", folder);
}

const char *backend_under_test(void)
{
    const char *name = getenv("VESTA_TEST_BACKEND");
    cr_assert(!name || !strcmp(name, "cpu") || !strcmp(name, "cuda"), "unknown back end %s", name);
    return name ? name : "cpu";
}

vesta_context *create_context(void)
{
    vesta_context_options options;
    vesta_context_options_init(&options, sizeof options);
    options.backend = strcmp(backend_under_test(), "cuda") ? VESTA_BACKEND_CPU : VESTA_BACKEND_CUDA;
    vesta_context *context = NULL;
    ASSERT_LIBRARY_OK(vesta_context_create(&options, &context));
    return context;
}
