/*
 * Public structs that start with `struct_size`. A caller's struct may be shorter than ours (an
 * older program) or longer (a newer one), so it is only ever copied through these.
 */
#pragma once

#include "base/error.h"

/* Fills the caller's struct from `defaults`, with zeros in fields that we do not know. */
void versioned_init(void *theirs, size_t their_size, const void *defaults, size_t our_size);

/* Overlays `ours`, which holds the defaults, with the caller's struct if there is one. */
VESTA_NODISCARD vesta_status versioned_import(const char *type, const void *theirs, void *ours,
                                              size_t our_size);

/* Fills as much of the caller's struct as both sides know. */
VESTA_NODISCARD vesta_status versioned_export(const char *type, const void *ours, size_t our_size,
                                              void *theirs);

/* Declares `name` as a complete copy of `theirs`, or returns the failure. */
#define VESTA_IMPORT(type, name, theirs)                                                           \
    type name;                                                                                     \
    type##_init(&(name), sizeof(name));                                                            \
    VESTA_TRY(versioned_import(#type, theirs, &(name), sizeof(name)))

#define VESTA_EXPORT(type, ours, theirs) versioned_export(#type, ours, sizeof(type), theirs)
