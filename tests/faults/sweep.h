/* Fails each allocation or call of a workload in turn. */
#pragma once

#include "workloads/workloads.h"

typedef enum fault {
    FAULT_HOST, /* On the CPU back end, device and pinned memory come from the heap too. */
    FAULT_PINNED,
    FAULT_DEVICE,
    FAULT_CALL,
    FAULT_LOST_DEVICE, /* Every call fails from some point on. Only some points are tried. */
    FAULTS
} fault;

vesta_context_options sweep_options(vesta_backend backend, int threads);

/*
 * Checks the status and message of each failure, that the call works when it is made again and
 * leads to the bits and the memory of an undisturbed run, and that nothing leaks.
 */
void sweep(const workload *work, vesta_context_options options, fault kind);
