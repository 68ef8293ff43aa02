/* Running a task list on resident blocks; see tile_schedule.h. */
#pragma once

#include "fronts.h"
#include "gpu/common/launch.cuh"
#include "instructions.cuh"

constexpr int TILE = FRONT_TILE;

/* Gives the whole block what thread 0 computes. Also a barrier, both before and after. */
template <typename Compute>
__device__ inline auto from_first_thread(Compute compute)
{
    __shared__ decltype(compute()) result;
    __syncthreads();
    if (threadIdx.x == 0)
        result = compute();
    __syncthreads();
    return result;
}

/* Waits until a counter reaches `least`, and returns its value. */
__device__ inline int await(const int *counter, int least)
{
    return from_first_thread([&] { return acquire_at_least(counter, least); });
}

/* A number in device memory, and its value when the launch starts. */
struct ticket_counter {
    unsigned *next;
    unsigned start = 0;
};

/* The part of a task list that one launch runs, each task `repeats` times. */
struct ticket_range {
    const tile_task *tasks;
    unsigned count, repeats;
    ticket_counter counter;

    template <typename Run>
    __device__ void for_each_ticket(Run run) const
    {
        for (;;) {
            const unsigned ticket =
                from_first_thread([&] { return atomicAdd(counter.next, 1U) - counter.start; });
            if (ticket / repeats >= count)
                return;
            run(tasks[ticket / repeats], ticket % repeats);
        }
    }
};

template <typename Job>
vesta_status run_tasks(backend *device, const task_list &list, bool wave_by_wave, int64_t repeats,
                       ticket_counter tickets, launch_shape resident,
                       void (*kernel)(ticket_range, Job), const Job &job)
{
    const int64_t stride = wave_by_wave ? 1 : list.waves;
    for (int64_t wave = 0; wave < list.waves; wave += stride) {
        const int64_t first = list.wave_starts[wave];
        const int64_t count = list.wave_starts[wave + stride] - first;
        if (wave > 0) {
            tickets.start = 0;
            VESTA_TRY(device->runtime->zero(device, tickets.next, sizeof *tickets.next));
        }
        launch_shape shape = resident;
        shape.blocks = smaller(resident.blocks, count * repeats);
        VESTA_TRY(launch(device, shape, kernel,
                         ticket_range{list.tasks + first, static_cast<unsigned>(count),
                                      static_cast<unsigned>(repeats), tickets},
                         job));
    }
    return VESTA_OK;
}
