/*
 * Runs the threads of one block. A thread runs until it must wait, and a warp runs as far ahead of
 * the others as it can, which is the order most likely to show a missing barrier.
 *
 * A fiber runs one thread after another. Only when its thread waits does the next take a new one.
 */
#include "fiber.h"
#include "internal.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulator
{
namespace
{
constexpr int max_warps = max_block_threads / warpSize;

/* Far more sleeps than the threads of one block need in order to hear from each other. */
constexpr int max_sleeps = 1 << 18;

/* One warp collective. It outlives the wait, because lanes read it when their turn comes. */
struct Meeting {
    unsigned mask, arrived;
    unsigned holders; /* The lanes that may still read it. */
    size_t bytes;
    alignas(64) unsigned char values[warpSize * max_exchange_bytes];
};

/* The masks have a bit for each lane. */
struct Warp {
    unsigned alive, ready, at_barrier, asleep;
    unsigned used_meetings, open_meetings; /* These have a bit for each meeting. */
};

struct Thread {
    uint3 index;
    int meeting;  /* The one that it holds, or -1. */
    Fiber *fiber; /* Null until it starts. */
};

struct Block {
    const Work *body;
    ThreadOrder order;
    int warp_count, alive, sleeps;
    int running; /* The thread whose turn it is. */
    int barrier_line;
    Votes votes, result;
} block;

Warp warps[max_warps];
Thread threads[max_block_threads];
/* A lane holds one meeting at most, so a warp needs no more than it has lanes. */
Meeting meetings[max_warps][warpSize];

Fiber host_fiber, fibers[max_block_threads];
Fiber *idle_fibers[max_block_threads];
int fiber_count, idle_count;

int lowest(unsigned bits)
{
    return __builtin_ctz(bits);
}

unsigned lane_bit()
{
    return 1U << block.running % warpSize;
}

[[noreturn]] void block_fault(const char *problem)
{
    fault("block (%u, %u, %u), thread %d of %u: %s", blockIdx.x, blockIdx.y, blockIdx.z,
          block.running, blockDim.x * blockDim.y * blockDim.z, problem);
}

/* The next in order after the running warp that has a ready lane, or -1. */
int find_ready_warp()
{
    const int step = block.order.warps_reversed ? block.warp_count - 1 : 1;
    int warp = block.running / warpSize;
    for (int i = 0; i < block.warp_count; ++i) {
        warp = (warp + step) % block.warp_count;
        if (warps[warp].ready)
            return warp;
    }
    return -1;
}

int find_or_wake_warp()
{
    if (const int warp = find_ready_warp(); warp >= 0)
        return warp;
    for (int i = 0; i < block.warp_count; ++i)
        warps[i].ready = std::exchange(warps[i].asleep, 0);
    if (++block.sleeps > max_sleeps)
        block_fault(
            "a wait never ends: blocks run one at a time, so none can wait for a later one");
    const int warp = find_ready_warp();
    if (warp < 0)
        block_fault(
            "deadlock: threads wait at barriers or warp collectives that others never reach");
    return warp;
}

Thread &choose_thread()
{
    int warp = block.running / warpSize;
    if (!warps[warp].ready)
        warp = find_or_wake_warp();
    const unsigned ready = warps[warp].ready;
    const int lane =
        block.order.lanes_reversed ? warpSize - 1 - __builtin_clz(ready) : lowest(ready);
    warps[warp].ready &= ~(1U << lane);
    block.running = warp * warpSize + lane;
    threadIdx = threads[block.running].index;
    return threads[block.running];
}

void release_barrier_if_full()
{
    if (block.votes.yes + block.votes.no < block.alive)
        return;
    block.result = std::exchange(block.votes, {0, 0});
    for (int i = 0; i < block.warp_count; ++i)
        warps[i].ready |= std::exchange(warps[i].at_barrier, 0);
    /* Start again from the first warp, so that the order stays the same all through the block. */
    block.running = block.order.warps_reversed ? (block.warp_count - 1) * warpSize : 0;
}

/* As on a card, nobody waits for a lane that has returned. */
void release_meeting_if_full(int warp_index, int index)
{
    Warp &warp = warps[warp_index];
    Meeting &meeting = meetings[warp_index][index];
    if (meeting.mask & warp.alive & ~meeting.arrived)
        return;
    for (unsigned absent = ~meeting.arrived; absent; absent &= absent - 1)
        memset(meeting.values + lowest(absent) * meeting.bytes, poison, meeting.bytes);
    warp.open_meetings &= ~(1U << index);
    warp.ready |= meeting.arrived;
}

void leave_meeting()
{
    const int index = std::exchange(threads[block.running].meeting, -1),
              warp = block.running / warpSize;
    if (index >= 0 && (meetings[warp][index].holders &= ~lane_bit()) == 0)
        warps[warp].used_meetings &= ~(1U << index);
}

int find_or_open_meeting(int warp_index, unsigned mask, size_t bytes)
{
    Warp &warp = warps[warp_index];
    for (unsigned open = warp.open_meetings; open; open &= open - 1)
        if (meetings[warp_index][lowest(open)].mask == mask)
            return lowest(open);
    const int index = lowest(~warp.used_meetings);
    warp.used_meetings |= 1U << index;
    warp.open_meetings |= 1U << index;
    Meeting &meeting = meetings[warp_index][index];
    meeting.mask = mask;
    meeting.arrived = meeting.holders = 0;
    meeting.bytes = bytes;
    return index;
}

void end_thread()
{
    const int warp = block.running / warpSize;
    leave_meeting();
    warps[warp].alive &= ~lane_bit();
    --block.alive;
    for (unsigned open = warps[warp].open_meetings; open; open &= open - 1)
        release_meeting_if_full(warp, lowest(open));
    release_barrier_if_full();
}

void run_threads()
{
    Fiber &self = *threads[block.running].fiber;
    for (;;) {
        (*block.body)();
        end_thread();
        Thread *const next = block.alive > 0 ? &choose_thread() : nullptr;
        if (next && !next->fiber) {
            next->fiber = &self;
        } else {
            idle_fibers[idle_count++] = &self;
            switch_fiber(self, next ? *next->fiber : host_fiber);
        }
    }
}

Fiber *take_fiber()
{
    if (idle_count > 0)
        return idle_fibers[--idle_count];
    create_fiber(fibers[fiber_count], run_threads);
    return &fibers[fiber_count++];
}

/* Returns when the thread on `self` is ready and has its turn again. */
void yield(Fiber &self)
{
    Thread &next = choose_thread();
    if (!next.fiber)
        next.fiber = take_fiber();
    if (next.fiber != &self)
        switch_fiber(self, *next.fiber);
}

/* The usual sizes are spelled out so that they compile to one move. */
void store_value(unsigned char *to, const void *value, size_t bytes)
{
    if (bytes == 8)
        memcpy(to, value, 8);
    else if (bytes == 4)
        memcpy(to, value, 4);
    else if (bytes > 0)
        memcpy(to, value, bytes);
}
} // namespace

Exchanged exchange(unsigned mask, const void *value, size_t bytes)
{
    const int warp = block.running / warpSize, lane = block.running % warpSize;
    if (!(mask & lane_bit()))
        block_fault("the mask of a warp collective leaves out the lane that calls it");
    leave_meeting();
    Thread &thread = threads[block.running];
    thread.meeting = find_or_open_meeting(warp, mask, bytes);
    Meeting &meeting = meetings[warp][thread.meeting];
    if (meeting.bytes != bytes)
        block_fault("the lanes of one mask are in different warp collectives");
    store_value(meeting.values + lane * bytes, value, bytes);
    meeting.arrived |= lane_bit();
    meeting.holders |= lane_bit();
    release_meeting_if_full(warp, thread.meeting);
    yield(*thread.fiber);
    return {meeting.values, meeting.arrived, lane};
}

Votes barrier(bool predicate, int line)
{
    Fiber &self = *threads[block.running].fiber;
    if (block.votes.yes + block.votes.no > 0 && line != block.barrier_line)
        fault("block (%u, %u, %u): threads wait at different barriers, on lines %d and %d",
              blockIdx.x, blockIdx.y, blockIdx.z, block.barrier_line, line);
    block.barrier_line = line;
    ++(predicate ? block.votes.yes : block.votes.no);
    warps[block.running / warpSize].at_barrier |= lane_bit();
    release_barrier_if_full();
    yield(self);
    return block.result;
}

void sleep()
{
    warps[block.running / warpSize].asleep |= lane_bit();
    yield(*threads[block.running].fiber);
}

void run_block(const Work &thread, ThreadOrder order)
{
    block = {};
    block.body = &thread;
    block.order = order;
    for (unsigned z = 0; z < blockDim.z; ++z)
        for (unsigned y = 0; y < blockDim.y; ++y)
            for (unsigned x = 0; x < blockDim.x; ++x)
                threads[block.alive++] = {{x, y, z}, -1, nullptr};
    block.warp_count = (block.alive + warpSize - 1) / warpSize;
    for (int i = 0; i < block.warp_count; ++i) {
        const unsigned lanes = ~0U >> max((i + 1) * warpSize - block.alive, 0);
        warps[i] = {lanes, lanes, 0, 0, 0, 0};
    }
    block.running = order.warps_reversed ? block.alive - 1 : 0;
    yield(host_fiber);
}
} // namespace emulator
