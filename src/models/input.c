#include "models/input.h"

#include <stdio.h>
#include <string.h>

vesta_status searches_begin(searches *self, vesta_context *context)
{
    *self = (searches){context, device_arena(context->device), NULL, {0}};
    for (int k = 0; k < MOST_SEARCHES; k++)
        self->found[k] = NOT_FOUND;
    return context_copy(context, &self->memory, self->found, VESTA_MEMORY_HOST, sizeof self->found,
                        (void *)&self->queued);
}

vesta_status searches_finish(searches *self, vesta_status status)
{
    backend *device = self->context->device;
    if (status == VESTA_OK)
        status = device->runtime->fetch(device, self->found, self->queued, sizeof self->found);
    else
        (void)device->runtime->synchronize(device);
    arena_release(&self->memory);
    return status;
}

vesta_status input_on_host(vesta_context *context, arena *host, vesta_memory memory, int64_t bytes,
                           void *pointer)
{
    void *array = NULL;
    memcpy((void *)&array, pointer, sizeof array);
    if (!array || memory == VESTA_MEMORY_HOST)
        return VESTA_OK;
    return context_mirror(context, host, bytes, 1, pointer);
}

vesta_status input_grow(arena *host, int32_t count, int64_t *room, size_t item_bytes, void *array)
{
    if (count == MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE, "a model has at most %d groups of each sort", MAX_INDEX);
    if (count < *room)
        return VESTA_OK;
    void *before = NULL;
    void *after = NULL;
    memcpy((void *)&before, array, sizeof before);
    VESTA_TRY(arena_allocate(host, 2 * *room + 1, item_bytes, (void *)&after));
    *room = 2 * *room + 1;
    if (count > 0)
        memcpy(after, before, (size_t)count * item_bytes);
    memcpy(array, (void *)&after, sizeof after);
    return VESTA_OK;
}

void input_label(char label[LABEL_BYTES], const char *sort, int32_t id, const char *name)
{
    if (name)
        (void)snprintf(label, LABEL_BYTES, "%s group %d (\"%.80s\")", sort, id, name);
    else
        (void)snprintf(label, LABEL_BYTES, "%s group %d", sort, id);
}

vesta_status input_entries(vesta_context *context, arena *device, entry_array entries,
                           vesta_memory memory, const char *label, const char *what, void *pointer)
{
    const int64_t bytes = entries.count * entries.bytes;
    VESTA_TRY(check_memory(memory));
    VESTA_REQUIRE(entries.data || bytes == 0, "%s: the %ss are NULL", label, what);
    VESTA_TRY(context_copy(context, device, entries.data, memory, bytes, pointer));
    memcpy((void *)&entries.data, pointer, sizeof entries.data);
    searches checks;
    vesta_status status = searches_begin(&checks, context);
    if (status == VESTA_OK)
        status = context->device->models->find_not_finite(context->device, entries, checks.queued);
    VESTA_TRY(searches_finish(&checks, status));
    if (checks.found[0] == NOT_FOUND)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_FINITE, "%s: the %s of residual %d is not finite", label, what,
                      checks.found[0]);
}
