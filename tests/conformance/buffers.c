#include "harness.h"

#include <string.h>

static const int64_t MEBIBYTE = 1 << 20;

/* No stretch of these repeats at a power of two, so a misplaced chunk shows. */
static char *patterned_bytes(int64_t bytes)
{
    char *data = SCRATCH(char, bytes);
    const int64_t start = random_integer(0, 1000);
    for (int64_t i = 0; i < bytes; i++)
        data[i] = (char)((start + i + i / 251) % 127);
    return data;
}

static void check_contents(const vesta_device_buffer *buffer, int64_t offset, int64_t bytes,
                           const void *expected)
{
    char *found = SCRATCH(char, bytes);
    CHECK_OK(vesta_device_buffer_read(buffer, offset, bytes, found, VESTA_MEMORY_HOST));
    CHECK(memcmp(found, expected, (size_t)bytes) == 0);
}

/* A pageable array is the caller's again on return, so it is wiped at once. */
static void write_and_wipe(vesta_device_buffer *buffer, int64_t offset, int64_t bytes,
                           const char *data)
{
    char *copy = memcpy(SCRATCH(char, bytes), data, (size_t)bytes);
    CHECK_OK(vesta_device_buffer_write(buffer, offset, bytes, copy, VESTA_MEMORY_HOST));
    memset(copy, 0, (size_t)bytes);
}

static void check_resizing(vesta_context *context)
{
    const char *data = patterned_bytes(1000);
    vesta_device_buffer *buffer = NULL;
    CHECK_OK(vesta_device_buffer_create(context, 0, &buffer));
    CHECK_OK(vesta_device_buffer_resize(buffer, 1000, VESTA_CONTENTS_KEEP));
    write_and_wipe(buffer, 0, 333, data);
    write_and_wipe(buffer, 333, 667, data + 333);
    CHECK_OK(vesta_device_buffer_resize(buffer, 100000, VESTA_CONTENTS_KEEP));
    CHECK(vesta_device_buffer_size(buffer) == 100000);
    check_contents(buffer, 0, 1000, data);

    const void *address = vesta_device_buffer_data(buffer);
    CHECK_OK(vesta_device_buffer_resize(buffer, 500, VESTA_CONTENTS_KEEP));
    check_contents(buffer, 7, 493, data + 7);
    char spare[8] = {0};
    CHECK_FAILS(vesta_device_buffer_read(buffer, 493, 8, spare, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "500");
    CHECK_FAILS(vesta_device_buffer_write(buffer, INT64_MAX, 8, spare, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "500");
    CHECK_FAILS(vesta_device_buffer_write(buffer, -1, 8, spare, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "-1");
    CHECK_FAILS(vesta_device_buffer_write(buffer, 0, 8, NULL, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "NULL");
    CHECK_FAILS(vesta_device_buffer_write(buffer, 0, 8, spare, 5), VESTA_INVALID_ARGUMENT, "5");
    CHECK_FAILS(vesta_device_buffer_resize(buffer, -8, VESTA_CONTENTS_KEEP), VESTA_INVALID_ARGUMENT,
                "-8");
    CHECK_OK(vesta_device_buffer_resize(buffer, 100000, VESTA_CONTENTS_DISCARD));
    CHECK(vesta_device_buffer_data(buffer) == address);
    vesta_device_buffer_destroy(buffer);
}

static void check_pinned_round_trip(vesta_context *context)
{
    const int64_t bytes = 70001;
    const char *data = patterned_bytes(bytes);
    vesta_pinned_host_buffer *pinned = NULL;
    const int64_t before = memory_usage(context).pinned_bytes;
    CHECK_OK(vesta_pinned_host_buffer_create(context, 2 * bytes, &pinned));
    CHECK(vesta_pinned_host_buffer_size(pinned) == 2 * bytes);
    CHECK(memory_usage(context).pinned_bytes >= before + 2 * bytes);
    char *host = memcpy(vesta_pinned_host_buffer_data(pinned), data, (size_t)bytes);

    vesta_device_buffer *first = NULL;
    vesta_device_buffer *second = NULL;
    CHECK_OK(vesta_device_buffer_create(context, bytes, &first));
    CHECK_OK(vesta_device_buffer_create(context, bytes, &second));
    CHECK_OK(vesta_device_buffer_write(first, 0, bytes, host, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_device_buffer_read(first, 0, bytes, vesta_device_buffer_data(second),
                                      VESTA_MEMORY_DEVICE));
    vesta_device_buffer_destroy(first);
    CHECK_OK(vesta_device_buffer_read(second, 0, bytes, host + bytes, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_context_synchronize(context));
    CHECK(memcmp(host + bytes, data, (size_t)bytes) == 0);

    memset(host, 1, (size_t)bytes);
    CHECK_OK(vesta_device_buffer_write(second, 0, bytes, host, VESTA_MEMORY_HOST));
    vesta_pinned_host_buffer_destroy(pinned);
    check_contents(second, bytes - 2, 2, "\1\1");
    vesta_device_buffer_destroy(second);
    CHECK(memory_usage(context).pinned_bytes == before);
}

Test(buffers, copy_and_resize_in_stream_order)
{
    for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
        describe_case("schedule %d", schedule);
        vesta_context *context = test_context();
        check_resizing(context);
        check_pinned_round_trip(context);
        finish_context(context);
    }
}

typedef struct gatherer {
    vesta_context *context;
    vesta_device_buffer *whole;
    int64_t chunk_bytes;
    int64_t received;
    int64_t refuse_from; /* An offset. */
} gatherer;

static vesta_status gather_chunk(void *user, const void *chunk, int64_t offset, int64_t bytes,
                                 void *stream)
{
    gatherer *self = user;
    CHECK(stream == vesta_context_stream(self->context) && offset == self->received);
    CHECK(bytes > 0 && bytes <= self->chunk_bytes);
    CHECK(bytes == self->chunk_bytes || offset + bytes == vesta_device_buffer_size(self->whole));
    self->received += bytes;
    if (offset >= self->refuse_from)
        return VESTA_CALLBACK_FAILED;
    return vesta_device_buffer_write(self->whole, offset, bytes, chunk, VESTA_MEMORY_DEVICE);
}

/* Two uploads with no wait between them, so that the second must wait for the ring. */
static void check_uploads(vesta_context *context, vesta_streamed_buffer *ring, int64_t chunk_bytes,
                          int64_t bytes)
{
    const char *data = patterned_bytes(bytes + 1);
    char *source = SCRATCH(char, bytes);
    gatherer into[2];
    for (int i = 0; i < 2; i++) {
        into[i] = (gatherer){context, .chunk_bytes = chunk_bytes, .refuse_from = INT64_MAX};
        CHECK_OK(vesta_device_buffer_create(context, bytes, &into[i].whole));
        memcpy(source, data + i, (size_t)bytes);
        CHECK_OK(vesta_streamed_buffer_upload(ring, bytes, source, gather_chunk, &into[i]));
        memset(source, 0, (size_t)bytes);
    }
    for (int i = 0; i < 2; i++) {
        CHECK(into[i].received == bytes);
        check_contents(into[i].whole, 0, bytes, data + i);
        vesta_device_buffer_destroy(into[i].whole);
    }
}

static void check_pinned_source_and_refusal(vesta_context *context, vesta_streamed_buffer *ring,
                                            int64_t chunk_bytes)
{
    const int64_t bytes = 9 * chunk_bytes + 1;
    vesta_pinned_host_buffer *pinned = NULL;
    CHECK_OK(vesta_pinned_host_buffer_create(context, bytes, &pinned));
    const char *data =
        memcpy(vesta_pinned_host_buffer_data(pinned), patterned_bytes(bytes), (size_t)bytes);
    gatherer into = {context, .chunk_bytes = chunk_bytes, .refuse_from = 4 * chunk_bytes};
    CHECK_OK(vesta_device_buffer_create(context, bytes, &into.whole));
    CHECK(vesta_streamed_buffer_upload(ring, bytes, data, gather_chunk, &into) ==
          VESTA_CALLBACK_FAILED);
    CHECK(into.received == 5 * chunk_bytes);

    into.received = 0;
    into.refuse_from = INT64_MAX;
    CHECK_OK(vesta_streamed_buffer_upload(ring, bytes, data, gather_chunk, &into));
    check_contents(into.whole, 0, bytes, data);
    vesta_device_buffer_destroy(into.whole);
    vesta_pinned_host_buffer_destroy(pinned);
}

Test(buffers, stream_every_chunk_in_order)
{
    const int64_t chunk = 1001;
    const int64_t sizes[] = {0, 1, chunk, chunk + 1, 8 * chunk, 21 * chunk - 1};
    for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
        vesta_context *context = test_context();
        vesta_streamed_buffer *ring = NULL;
        CHECK_FAILS(vesta_streamed_buffer_create(context, -4, &ring), VESTA_INVALID_ARGUMENT, "-4");
        CHECK_OK(vesta_streamed_buffer_create(context, chunk, &ring));
        CHECK_FAILS(vesta_streamed_buffer_upload(ring, 1, "", NULL, NULL), VESTA_INVALID_ARGUMENT,
                    "NULL");
        check_pinned_source_and_refusal(context, ring, chunk);
        for (int i = 0; i < LENGTH(sizes); i++) {
            describe_case("schedule %d, %ld bytes", schedule, (long)sizes[i]);
            check_uploads(context, ring, chunk, sizes[i]);
        }
        vesta_streamed_buffer_destroy(ring);
        finish_context(context);
    }
}

static void check_large_write(vesta_context *context, int64_t bytes, const char *data)
{
    vesta_device_buffer *buffer = NULL;
    CHECK_OK(vesta_device_buffer_create(context, bytes + 3, &buffer));
    write_and_wipe(buffer, 3, bytes, data);
    check_contents(buffer, 3, bytes, data);
    vesta_device_buffer_destroy(buffer);
}

Test(buffers, upload_tens_of_megabytes)
{
    const int64_t bytes = 41 * MEBIBYTE + 5;
    const char *data = patterned_bytes(bytes);
    vesta_context *context = test_context();
    for (int schedule = 0; select_stream_schedule(schedule); schedule++)
        check_large_write(context, bytes, data);
    vesta_streamed_buffer *ring = NULL;
    CHECK_OK(vesta_streamed_buffer_create(context, 0, &ring));
    check_uploads(context, ring, 8 * MEBIBYTE, bytes);
    vesta_streamed_buffer_destroy(ring);
    finish_context(context);
}

#ifdef VESTA_EMULATED
Test(buffers, upload_when_pinning_fails)
{
    const int64_t bytes = 20 * MEBIBYTE;
    const char *data = patterned_bytes(bytes);
    for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
        vesta_context *context = test_context();
        const int64_t failures = emulator_read_counters().injected_failures;
        vesta_pinned_host_buffer *pinned = scratch_bytes(1);
        emulator_fail_nth(EMULATOR_FAIL_PINNED_ALLOCATION, 1);
        CHECK_FAILS(vesta_pinned_host_buffer_create(context, 4096, &pinned),
                    VESTA_OUT_OF_PINNED_MEMORY, "4096");
        CHECK(!pinned);

        vesta_streamed_buffer *ring = NULL;
        emulator_fail_nth(EMULATOR_FAIL_PINNED_ALLOCATION, 1);
        CHECK_OK(vesta_streamed_buffer_create(context, 1000, &ring));
        check_uploads(context, ring, 1000, 12345);
        vesta_streamed_buffer_destroy(ring);

        emulator_fail_nth(EMULATOR_FAIL_PINNED_ALLOCATION, 1);
        check_large_write(context, bytes, data);
        CHECK(emulator_read_counters().injected_failures == failures + 3);
        finish_context(context);
    }
}
#endif
