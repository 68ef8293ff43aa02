#include "formats/file_contents.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/text.h"
#include "support/arrays.h"

enum {
    FIRST_CAPACITY = 1 << 16,
    LISTING_BYTES = 512,
    LARGEST_TRANSFER = 1 << 30,  /* read() and zlib count in 32 bits. */
    GZIP_WINDOW = MAX_WBITS + 16 /* zlib's way to ask for a gzip header. */
};

static unsigned one_transfer(int64_t bytes)
{
    return (unsigned)(bytes < LARGEST_TRANSFER ? bytes : LARGEST_TRANSFER);
}

static unsigned free_room(const file_contents *self)
{
    return one_transfer(self->capacity - self->size - 1);
}

static vesta_status reserve(file_contents *self, int64_t capacity)
{
    char *bytes =
        self->bytes ? realloc(self->bytes, (size_t)capacity) : allocate_array(capacity, 1);
    if (!bytes)
        return VESTA_FAIL(VESTA_OUT_OF_HOST_MEMORY, "not enough host memory to read the file");
    self->bytes = bytes;
    self->capacity = capacity;
    return VESTA_OK;
}

static vesta_status make_room(file_contents *self)
{
    if (self->size + 1 < self->capacity)
        return VESTA_OK;
    return reserve(self, self->capacity + self->capacity / 2 + FIRST_CAPACITY);
}

static vesta_status read_to_end(int file, file_contents *self)
{
    /* One byte more for the NUL, and one for the read that finds the end. */
    struct stat facts;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode))
        VESTA_TRY(reserve(self, facts.st_size + 2));
    for (;;) {
        VESTA_TRY(make_room(self));
        const ssize_t count = read(file, self->bytes + self->size, free_room(self));
        if (count == 0)
            return VESTA_OK;
        if (count > 0)
            self->size += count;
        else if (errno != EINTR)
            return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "%s", strerror(errno));
    }
}

static vesta_status damaged(const char *format, bool out_of_memory)
{
    if (out_of_memory)
        return VESTA_FAIL(VESTA_OUT_OF_HOST_MEMORY, "not enough host memory to unpack the file");
    return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "the %s data is damaged or cut short", format);
}

/* libarchive's own words tell damage from what it cannot read, such as a very long zstd window. */
static vesta_status damaged_archive(struct archive *reader)
{
    const vesta_status status = damaged("packed", archive_errno(reader) == ENOMEM);
    const char *cause = archive_error_string(reader);
    return cause ? VESTA_FAIL(status, "%s: %s", error_message(), cause) : status;
}

static bool starts_with(const file_contents *self, const char magic[2])
{
    return self->size >= 2 && memcmp(self->bytes, magic, 2) == 0;
}

/* Zeros may fill the last block of a compressed file. */
static bool is_padding(const file_contents *packed, int64_t from)
{
    while (from < packed->size && packed->bytes[from] == '\0')
        from++;
    return from == packed->size;
}

/* Not left to libarchive, which never checks gzip's CRC and would pass changed digits as good. */
static vesta_status gunzip(const file_contents *packed, file_contents *plain)
{
    if (!starts_with(packed, "\x1f\x8b"))
        return VESTA_OK;
    z_stream stream = {.next_in = (Bytef *)packed->bytes};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK && make_room(plain) == VESTA_OK) {
        stream.avail_in = one_transfer(packed->bytes + packed->size - (char *)stream.next_in);
        stream.next_out = (Bytef *)plain->bytes + plain->size;
        stream.avail_out = free_room(plain);
        result = inflate(&stream, Z_NO_FLUSH);
        plain->size = (char *)stream.next_out - plain->bytes;
        /* Parallel compressors write many streams, one after the other. */
        if (result == Z_STREAM_END && !is_padding(packed, (char *)stream.next_in - packed->bytes))
            result = inflateReset(&stream);
    }
    (void)inflateEnd(&stream);
    return result == Z_STREAM_END ? VESTA_OK
                                  : damaged("gzip", result == Z_OK || result == Z_MEM_ERROR);
}

static vesta_status read_entry(struct archive *reader, file_contents *plain)
{
    plain->size = 0;
    for (la_ssize_t count = 1; count > 0; plain->size += count) {
        VESTA_TRY(make_room(plain));
        count = archive_read_data(reader, plain->bytes + plain->size, free_room(plain));
        if (count < 0)
            return damaged_archive(reader);
    }
    return VESTA_OK;
}

/* To the very end, where the checksums are. A tar reader would stop before them. */
static vesta_status decompress(struct archive *reader, const file_contents *packed,
                               file_contents *plain)
{
    /* For a format that it was built without, libarchive would run another program. */
    if (archive_bzlib_version())
        archive_read_support_filter_bzip2(reader);
    if (archive_liblzma_version())
        archive_read_support_filter_xz(reader);
    if (archive_libzstd_version())
        archive_read_support_filter_zstd(reader);
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);
    if (archive_read_open_memory(reader, packed->bytes, (size_t)packed->size) != ARCHIVE_OK)
        return damaged_archive(reader);
    if (archive_filter_code(reader, 0) == ARCHIVE_FILTER_NONE)
        return VESTA_OK;
    struct archive_entry *entry = NULL;
    const bool empty = archive_read_next_header(reader, &entry) == ARCHIVE_EOF;
    VESTA_TRY(empty ? make_room(plain) : read_entry(reader, plain));
    return is_padding(packed, archive_filter_bytes(reader, -1)) ? VESTA_OK
                                                                : damaged("packed", false);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/*
 * How well the first `stem` bytes of a member's name fit. 2 for NAME in NAME.tar.gz or NAME.tgz. 1
 * for NAME/NAME, which is how the SuiteSparse collection's matrix is known in a renamed download or
 * a pipe. Otherwise 0.
 */
static int fit_of(const char *member, size_t stem, const char *path)
{
    const char *name = base_name(member);
    if (strncmp(base_name(path), name, stem) == 0 && strncmp(base_name(path) + stem, ".t", 2) == 0)
        return 2;
    const char *folder = name > member ? name - 1 : name;
    while (folder > member && folder[-1] != '/')
        folder--;
    return folder + stem + 1 == name && strncmp(folder, name, stem) == 0;
}

/* A fit with the ending beats any without, and a fit of the whole name one of its stem. */
static int claim_of(const char *member, const char *path, const char *ending)
{
    const char *name = base_name(member);
    const char *dot = strrchr(name, '.');
    const size_t stem = dot ? (size_t)(dot - name) : strlen(name), tail = strlen(ending);
    const bool ends = stem > tail && strncmp(name + stem - tail, ending, tail) == 0;
    return 9 * (ends ? fit_of(member, stem - tail, path) : 0) +
           3 * fit_of(member, strlen(name), path) + fit_of(member, stem, path);
}

/* Takes the one file of a tar archive that has the best claim. */
static vesta_status extract(struct archive *reader, const char *path, const char *ending,
                            const file_contents *packed, file_contents *plain)
{
    archive_read_support_format_tar(reader);
    if (is_padding(packed, 0) ||
        archive_read_open_memory(reader, packed->bytes, (size_t)packed->size) != ARCHIVE_OK)
        return VESTA_OK;
    char listing[LISTING_BYTES] = "";
    int best = -1, ties = 0, result = 0;
    struct archive_entry *entry = NULL;
    /* A warning is about a name that the locale cannot spell. */
    while ((result = archive_read_next_header(reader, &entry)) == ARCHIVE_OK ||
           result == ARCHIVE_WARN) {
        const char *member = archive_entry_pathname(entry);
        /* macOS adds a hidden file beside each real one. */
        if (!member || archive_entry_filetype(entry) != AE_IFREG || base_name(member)[0] == '.')
            continue;
        const size_t used = strlen(listing);
        (void)snprintf(listing + used, sizeof listing - used, "%s%s", used ? ", " : "",
                       text_quote((text_field){member, (int64_t)strlen(member)}).characters);
        const int claim = claim_of(member, path, ending);
        ties = claim > best ? 1 : ties + (claim == best);
        if (claim > best) {
            best = claim;
            VESTA_TRY(read_entry(reader, plain));
        }
    }
    if (result != ARCHIVE_EOF)
        return damaged_archive(reader);
    if (ties != 1)
        return VESTA_FAIL(
            VESTA_INVALID_ARGUMENT,
            "the archive's name does not single out a file, so unpack the one to read; "
            "it holds %s",
            ties ? listing : "none");
    return VESTA_OK;
}

/* Windows PowerShell redirects output as UTF-16. */
static vesta_status from_utf16(const file_contents *wide, file_contents *plain)
{
    if (!starts_with(wide, "\xff\xfe") && !starts_with(wide, "\xfe\xff"))
        return VESTA_OK;
    VESTA_TRY(reserve(plain, wide->size / 2 * 3 + 1)); /* Two bytes give at most three. */
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "cannot convert UTF-16: %s", strerror(errno));
    char *from = wide->bytes, *to = plain->bytes;
    size_t left = (size_t)wide->size, room = (size_t)plain->capacity - 1;
    (void)iconv(converter, &from, &left, &to, &room);
    (void)iconv_close(converter);
    plain->size = to - plain->bytes;
    return left == 0 ? VESTA_OK : damaged("UTF-16", false);
}

/* From the outside in. A layer that the file does not have leaves `inner` without bytes. */
typedef enum layer {
    LAYER_GZIP,
    LAYER_OTHER_COMPRESSION,
    LAYER_TAR,
    LAYER_UTF16,
    LAYER_COUNT
} layer;

static vesta_status remove_layer(layer which, const char *path, const char *ending,
                                 file_contents *self)
{
    struct archive *reader = archive_read_new();
    file_contents inner = {0};
    const vesta_status status = !reader                ? damaged("packed", true)
                                : which == LAYER_GZIP  ? gunzip(self, &inner)
                                : which == LAYER_TAR   ? extract(reader, path, ending, self, &inner)
                                : which == LAYER_UTF16 ? from_utf16(self, &inner)
                                                       : decompress(reader, self, &inner);
    archive_read_free(reader);
    if (inner.bytes) {
        free(self->bytes);
        *self = inner;
    }
    return status;
}

vesta_status file_contents_read(const char *path, file_contents *contents)
{
    *contents = (file_contents){0};
    const bool standard_input = strcmp(path, "-") == 0;
    const int file = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "%s", strerror(errno));
    const vesta_status status = read_to_end(file, contents);
    if (!standard_input)
        (void)close(file);
    return status;
}

vesta_status file_contents_load(const char *path, const char *ending, file_contents *contents)
{
    vesta_status status = file_contents_read(path, contents);
    for (layer which = 0; which < LAYER_COUNT && status == VESTA_OK; which++)
        status = remove_layer(which, path, ending, contents);
    return status;
}
