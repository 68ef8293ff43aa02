#include "base/versioned.h"

#include <string.h>

enum {
    HEADER = sizeof(uint64_t),
    LARGEST_STRUCT = 4096 /* Anything larger is an uninitialized size. */
};

static void copy_fields(void *to, size_t to_size, const void *from, size_t from_size)
{
    const size_t shared = to_size < from_size ? to_size : from_size;
    memcpy((char *)to + HEADER, (const char *)from + HEADER, shared - HEADER);
}

void versioned_init(void *theirs, size_t their_size, const void *defaults, size_t our_size)
{
    if (!theirs || their_size < HEADER)
        return;
    const uint64_t size = their_size;
    memset(theirs, 0, their_size);
    memcpy(theirs, &size, HEADER);
    if (defaults)
        copy_fields(theirs, their_size, defaults, our_size);
}

static vesta_status read_size(const char *type, const void *theirs, size_t *size)
{
    uint64_t stated = 0;
    memcpy(&stated, theirs, HEADER);
    VESTA_REQUIRE(stated > HEADER && stated <= LARGEST_STRUCT && stated % HEADER == 0,
                  "%s is not initialized: call %s_init(&s, sizeof s) first", type, type);
    *size = (size_t)stated;
    return VESTA_OK;
}

vesta_status versioned_import(const char *type, const void *theirs, void *ours, size_t our_size)
{
    if (!theirs)
        return VESTA_OK;
    size_t their_size = 0;
    VESTA_TRY(read_size(type, theirs, &their_size));
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i] != 0)
            return VESTA_FAIL(VESTA_UNSUPPORTED, "%s sets a field that Vesta %s does not have",
                              type, vesta_version());
    copy_fields(ours, our_size, theirs, their_size);
    return VESTA_OK;
}

vesta_status versioned_export(const char *type, const void *ours, size_t our_size, void *theirs)
{
    size_t their_size = 0;
    VESTA_TRY(read_size(type, theirs, &their_size));
    copy_fields(theirs, their_size, ours, our_size);
    return VESTA_OK;
}
