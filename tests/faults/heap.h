/* The linker routes this program's own calls of malloc and its kin through heap.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Fails the nth allocation from now, once: 1 is the next, and 0 cancels. */
void heap_fail_nth(int64_t nth);
void heap_spare_realloc(bool spared); /* From failing, and from the count. */
int64_t heap_injected_failures(void);
int64_t heap_live_blocks(void);
