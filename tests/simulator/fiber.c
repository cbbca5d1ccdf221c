/* A context is entered once; after that _longjmp switches stacks, which unlike swapcontext makes no system call. */
#undef _FORTIFY_SOURCE /* its longjmp refuses to change stacks */
#include "fiber.h"

#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) ((void)(saved), (void)(bottom), (void)(size))
#define __sanitizer_finish_switch_fiber(saved, bottom, size) ((void)(saved), (void)(bottom), (void)(size))
#endif

#define STACK_BYTES (512 << 10)

struct side {
    jmp_buf registers;
    const void *stack;
    size_t stack_size;
};

struct fiber {
    struct side own, main;
    ucontext_t entry;
    bool entered;
    void (*job)(void *ctx);
    void *ctx;
    char stack[STACK_BYTES];
};

static struct fiber *entering;

static void switch_stacks(struct side *from, struct side *to, ucontext_t *entry)
{
    void *sanitizer_state = NULL;
    __sanitizer_start_switch_fiber(&sanitizer_state, to->stack, to->stack_size);
    if (_setjmp(from->registers) == 0) {
        if (entry != NULL)
            setcontext(entry);
        _longjmp(to->registers, 1);
    }
    __sanitizer_finish_switch_fiber(sanitizer_state, NULL, NULL);
}

static void serve_jobs(void)
{
    struct fiber *fiber = entering;
    __sanitizer_finish_switch_fiber(NULL, &fiber->main.stack, &fiber->main.stack_size);
    fiber->entered = true;
    for (;;) {
        fiber->job(fiber->ctx);
        fiber_yield(fiber);
    }
}

struct fiber *fiber_new(void)
{
    struct fiber *fiber = calloc(1, sizeof *fiber);
    if (fiber == NULL || getcontext(&fiber->entry) != 0)
        abort();
    fiber->own.stack = fiber->entry.uc_stack.ss_sp = fiber->stack;
    fiber->own.stack_size = fiber->entry.uc_stack.ss_size = STACK_BYTES;
    makecontext(&fiber->entry, serve_jobs, 0);
    return fiber;
}

void fiber_run(struct fiber *fiber, void (*job)(void *ctx), void *ctx)
{
    fiber->job = job;
    fiber->ctx = ctx;
    entering = fiber;
    switch_stacks(&fiber->main, &fiber->own, fiber->entered ? NULL : &fiber->entry);
}

void fiber_resume(struct fiber *fiber)
{
    switch_stacks(&fiber->main, &fiber->own, NULL);
}

void fiber_yield(struct fiber *fiber)
{
    switch_stacks(&fiber->own, &fiber->main, NULL);
}
