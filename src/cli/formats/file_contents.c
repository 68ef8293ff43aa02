#include "formats/file_contents.h"

#include <bzlib.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "support/arrays.h"

enum {
    FIRST_CAPACITY = 1 << 16,
    LARGEST_TRANSFER = 1 << 30,  /* read(), zlib and libbz2 all count in 32 bits. */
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
        return FAILURE(VESTA_OUT_OF_HOST_MEMORY, "not enough host memory to read the file");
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
        RETURN_ON_FAILURE(reserve(self, facts.st_size + 2));
    for (;;) {
        RETURN_ON_FAILURE(make_room(self));
        const ssize_t count = read(file, self->bytes + self->size, free_room(self));
        if (count == 0)
            return VESTA_OK;
        if (count > 0)
            self->size += count;
        else if (errno != EINTR)
            return FAILURE(VESTA_INVALID_ARGUMENT, "%s", strerror(errno));
    }
}

static vesta_status damaged(const char *format)
{
    return FAILURE(VESTA_INVALID_ARGUMENT, "the %s data is damaged or cut short", format);
}

static vesta_status no_memory_to_unpack(void)
{
    return FAILURE(VESTA_OUT_OF_HOST_MEMORY, "not enough host memory to decompress the file");
}

/* Appends the stream that starts `*used` bytes into `packed`, and moves `*used` past it. */
typedef vesta_status (*unpacker)(const file_contents *packed, int64_t *used, file_contents *plain);

static vesta_status unpack_gzip(const file_contents *packed, int64_t *used, file_contents *plain)
{
    z_stream stream = {0};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK) {
        if (make_room(plain) != VESTA_OK) {
            result = Z_MEM_ERROR;
            break;
        }
        stream.next_in = (Bytef *)packed->bytes + *used;
        stream.avail_in = one_transfer(packed->size - *used);
        stream.next_out = (Bytef *)plain->bytes + plain->size;
        stream.avail_out = free_room(plain);
        result = inflate(&stream, Z_NO_FLUSH);
        *used = (char *)stream.next_in - packed->bytes;
        plain->size = (char *)stream.next_out - plain->bytes;
    }
    (void)inflateEnd(&stream);
    if (result == Z_STREAM_END)
        return VESTA_OK;
    return result == Z_MEM_ERROR ? no_memory_to_unpack() : damaged("gzip");
}

static vesta_status unpack_bzip2(const file_contents *packed, int64_t *used, file_contents *plain)
{
    bz_stream stream = {0};
    int result = BZ2_bzDecompressInit(&stream, 0, 0);
    while (result == BZ_OK) {
        if (make_room(plain) != VESTA_OK) {
            result = BZ_MEM_ERROR;
            break;
        }
        stream.next_in = packed->bytes + *used;
        stream.avail_in = one_transfer(packed->size - *used);
        stream.next_out = plain->bytes + plain->size;
        stream.avail_out = free_room(plain);
        result = BZ2_bzDecompress(&stream);
        *used = stream.next_in - packed->bytes;
        plain->size = stream.next_out - plain->bytes;
        if (result == BZ_OK && *used == packed->size && stream.avail_out > 0)
            result = BZ_UNEXPECTED_EOF;
    }
    (void)BZ2_bzDecompressEnd(&stream);
    if (result == BZ_STREAM_END)
        return VESTA_OK;
    return result == BZ_MEM_ERROR ? no_memory_to_unpack() : damaged("bzip2");
}

/* Windows PowerShell redirects output as UTF-16. */
static vesta_status unpack_utf16(const file_contents *packed, int64_t *used, file_contents *plain)
{
    /* Two bytes give at most three. */
    RETURN_ON_FAILURE(reserve(plain, packed->size / 2 * 3 + 1));
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return FAILURE(VESTA_UNSUPPORTED, "cannot convert UTF-16: %s", strerror(errno));
    char *from = packed->bytes;
    char *to = plain->bytes;
    size_t left = (size_t)packed->size;
    size_t room = (size_t)plain->capacity - 1;
    (void)iconv(converter, &from, &left, &to, &room);
    (void)iconv_close(converter);
    *used = packed->size;
    plain->size = to - plain->bytes;
    return left == 0 ? VESTA_OK : damaged("UTF-16");
}

static bool is_padding(const file_contents *packed, int64_t from)
{
    while (from < packed->size && packed->bytes[from] == '\0')
        from++;
    return from == packed->size;
}

/* Parallel compressors write many streams, one after the other. Zeros may fill the last block. */
static vesta_status unpack(unpacker unpack_stream, file_contents *self)
{
    const file_contents packed = *self;
    *self = (file_contents){0};
    vesta_status status = VESTA_OK;
    for (int64_t used = 0; status == VESTA_OK && !is_padding(&packed, used);)
        status = unpack_stream(&packed, &used, self);
    free(packed.bytes);
    return status;
}

static bool starts_with(const file_contents *self, const char *magic)
{
    const size_t length = strlen(magic);
    return self->size >= (int64_t)length && memcmp(self->bytes, magic, length) == 0;
}

vesta_status file_contents_load(const char *path, file_contents *contents)
{
    *contents = (file_contents){0};
    const bool standard_input = strcmp(path, "-") == 0;
    const int file = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAILURE(VESTA_INVALID_ARGUMENT, "%s", strerror(errno));
    const vesta_status status = read_to_end(file, contents);
    if (!standard_input)
        (void)close(file);
    RETURN_ON_FAILURE(status);

    if (starts_with(contents, "\x1f\x8b"))
        RETURN_ON_FAILURE(unpack(unpack_gzip, contents));
    else if (starts_with(contents, "BZh"))
        RETURN_ON_FAILURE(unpack(unpack_bzip2, contents));
    if (starts_with(contents, "\xff\xfe") || starts_with(contents, "\xfe\xff"))
        return unpack(unpack_utf16, contents);
    return VESTA_OK;
}
