#include "fiber.h"

#include <sys/mman.h>

#include "internal.h"

#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#ifndef EMULATOR_UCONTEXT
/* Saves the registers that a callee must keep, changes stacks, and restores the other side's. */
extern "C" void emulator_switch_stacks(void **save, void *resume);
__asm__(R"(
    .pushsection .text
    .p2align 4
    .globl emulator_switch_stacks
    .hidden emulator_switch_stacks
    .type emulator_switch_stacks, @function
emulator_switch_stacks:
    .irp register, rbp, rbx, r12, r13, r14, r15
    pushq %\register
    .endr
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    popq %\register
    .endr
    ret
    .size emulator_switch_stacks, . - emulator_switch_stacks
    .popsection
)");
#endif

namespace emulator
{
namespace
{
/* Room for a sanitizer to write its report. Pages that stay untouched cost nothing. */
constexpr size_t stack_bytes = size_t{256} << 10;
constexpr size_t guard_bytes = size_t{64} << 10;

/* Stack tops that all share their low address bits would fight over a few cache sets. */
constexpr size_t stagger_bytes = 320, stagger_positions = 64;

Fiber *previous, *running;

void before_switch([[maybe_unused]] void **sanitizer_state)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(sanitizer_state, running->stack, running->stack_bytes);
#endif
}

/* This is also how the bounds of the host thread's stack become known. */
void after_switch([[maybe_unused]] void *sanitizer_state)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(sanitizer_state, &previous->stack, &previous->stack_bytes);
#endif
}

void start()
{
    after_switch(nullptr);
    running->entry();
}
} // namespace

void create_fiber(Fiber &fiber, void (*entry)())
{
    static size_t created = 0;
    void *const region = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (region == MAP_FAILED || mprotect(region, guard_bytes, PROT_NONE) != 0)
        fault("there is no memory for a thread's stack");
    char *const stack = static_cast<char *>(region) + guard_bytes;
    fiber.stack = stack;
    fiber.stack_bytes = stack_bytes - created++ % stagger_positions * stagger_bytes;
    fiber.entry = entry;
#ifdef EMULATOR_UCONTEXT
    getcontext(&fiber.context);
    fiber.context.uc_stack.ss_sp = stack;
    fiber.context.uc_stack.ss_size = fiber.stack_bytes;
    makecontext(&fiber.context, start, 0);
#else
    /* Six saved registers, the address to resume at, and a null one that ends backtraces. */
    void **const frame = reinterpret_cast<void **>(stack + fiber.stack_bytes) - 8;
    frame[6] = reinterpret_cast<void *>(start);
    fiber.stack_pointer = frame;
#endif
}

void switch_fiber(Fiber &from, Fiber &to)
{
    void *sanitizer_state = nullptr;
    previous = &from;
    running = &to;
    before_switch(&sanitizer_state);
#ifdef EMULATOR_UCONTEXT
    swapcontext(&from.context, &to.context);
#else
    emulator_switch_stacks(&from.stack_pointer, to.stack_pointer);
#endif
    after_switch(sanitizer_state);
}
} // namespace emulator
