#include "scratch.h"

#include <stdlib.h>
#include <string.h>

/* Keeps every block reachable, so that a leak checker reports only the library's leaks. */
typedef struct scratch_block {
    struct scratch_block *previous;
    max_align_t data[];
} scratch_block;

static scratch_block *latest_block;
static uint64_t random_state;

void *scratch_bytes(int64_t bytes)
{
    scratch_block *block = calloc(1, sizeof *block + (size_t)bytes);
    if (!block)
        abort();
    block->previous = latest_block;
    latest_block = block;
    return block->data;
}

double *scratch_filled(int64_t count, double value)
{
    double *values = SCRATCH(double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

double *scratch_copy(int64_t count, const double *from)
{
    return memcpy(SCRATCH(double, count), from, (size_t)count * sizeof *from);
}

/* The top 53 bits of a linear congruential generator with Knuth's constants. */
static double random_fraction(void)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (double)(random_state >> 11) * 0x1p-53;
}

void random_restart(uint64_t seed)
{
    /* Neighbouring states would give related sequences. */
    random_state = seed * 0x9e3779b97f4a7c15U;
    random_state ^= random_state >> 29;
}

int64_t random_integer(int64_t lowest, int64_t highest)
{
    return lowest + (int64_t)(random_fraction() * (double)(highest - lowest + 1));
}

double random_real(double lowest, double highest)
{
    return lowest + random_fraction() * (highest - lowest);
}

double *random_vector(int64_t count)
{
    double *values = SCRATCH(double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = random_real(-1, 1);
    return values;
}

int64_t *random_permutation(int64_t count)
{
    int64_t *order = SCRATCH(int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t other = random_integer(0, i);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}
