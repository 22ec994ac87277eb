/*
 * Writes the allocations and the frees of recorded blocks, and notes when the program's own code
 * has ended. Any thread may call these. They keep errno.
 */
#pragma once

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"
#include "utils/format/heap.h"

/* The recording's step, or 0 while no memory is being recorded. */
extern _Atomic uint32_t changes_step __attribute__((visibility("hidden")));

ALWAYS_INLINE uint32_t changes_get_step(void)
{
	return atomic_load_explicit(&changes_step, memory_order_relaxed);
}

void changes_set_step(uint32_t step);

/* Also true during a pause, in which frees still count. If so, `process.serial` is set. */
bool changes_are_on(void);

/* The calling thread, if what it allocates now is the program's and is to be recorded. */
struct thread *changes_allocator(void *caller);

/* A new block's number. */
uint64_t changes_number(void);

void changes_write_allocation(struct thread *thread, struct heap_change change);
void changes_write_free(struct heap_change change);

/*
 * From the first of these to the second, what is allocated outside every traced frame belongs to
 * the interpreter's start-up, and is left out unless `counts_startup`. Before the first, so is what
 * the interpreter's own code allocates.
 */
void changes_begin_interpreter(bool counts_startup);
void changes_begin_program(void);
void changes_end_program(void);

/* Whether this code belongs to an interpreter whose allocators have yet to be hooked. */
bool changes_is_unhooked_python(uintptr_t code);
