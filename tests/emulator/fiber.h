/* Stacks that take turns on one host thread. */
#pragma once

#include <cstddef>

/* swapcontext makes a system call for each switch, so it is only the portable fallback. */
#if !defined(__x86_64__) && !defined(EMULATOR_UCONTEXT)
#define EMULATOR_UCONTEXT
#endif
#ifdef EMULATOR_UCONTEXT
#include <ucontext.h>
#endif

namespace emulator
{
/* A zeroed one stands for the host thread's own stack. */
struct Fiber {
#ifdef EMULATOR_UCONTEXT
    ucontext_t context;
#else
    void *stack_pointer;
#endif
    const void *stack;
    size_t stack_bytes;
    void (*entry)();
};

/* The first switch to `fiber` calls `entry`, which never returns. Its stack is never released. */
void create_fiber(Fiber &fiber, void (*entry)());

/* Suspends the running fiber, `from`, until another switches back to it. */
void switch_fiber(Fiber &from, Fiber &to);
} // namespace emulator
