/*
 * What the CPU back end lends to libvesta_ref, which cannot link to libvesta's hidden functions.
 * With these, the reference's failures reach vesta_error_message() and its arrays the ledger, and
 * its BLAS calls take turns with the back end's.
 */
#pragma once

#include "backend/backend.h"
#include "blas.h"

typedef struct host_services {
    __attribute__((format(printf, 1, 2))) void (*error_describe)(const char *format, ...);
    vesta_status (*object_allocate)(size_t bytes, void *pointer);
    vesta_status (*arena_allocate)(arena *self, int64_t count, size_t item_bytes, void *pointer);
    blas_threads (*blas_limit)(int threads);
    void (*blas_restore)(blas_threads before);
} host_services;

typedef struct host_backend {
    backend base;
    host_services services;
} host_backend;

/* `owner` must be the CPU back end. */
static inline const host_services *services_of(const backend *owner)
{
    return &((const host_backend *)owner)->services;
}
