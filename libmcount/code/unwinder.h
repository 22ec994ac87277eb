/*
 * Stepping up the native stack with libunwind. It is loaded privately and never linked, as its
 * _Unwind_* functions would take over the program's exceptions. For use inside runtime_call().
 */
#pragma once

#include <stdbool.h>

#include "arch/unwind.h"

struct unwinder {
	uintptr_t ip; /* a return address, and never that of a stub */
	uintptr_t sp;
	ucontext_t context;
	uintptr_t cursor[ARCH_UNWIND_CURSOR_WORDS];
};

/* Calls `walk` with an unwinder at the innermost frame outside the runtime, if there is one. */
void unwinder_run(void (*walk)(struct unwinder *unwinder, void *argument), void *argument);

/* Steps to the caller. False if there is none, or it cannot be found. */
bool unwinder_step(struct unwinder *unwinder);

/* As unwinder_step(), with the return address on top of the stack. Needs no unwind table. */
bool unwinder_return(struct unwinder *unwinder);

/* Where the frame's function starts, or 0. */
uintptr_t unwinder_function(struct unwinder *unwinder);

/* Loads libunwind, if the recording has --backtrace. */
void unwinder_load(void);
