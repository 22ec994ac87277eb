/*
 * More C stack for deep Python recursion.
 *
 * A thread stays on its own stack through ordinary depths, since garbage collectors and virtual
 * machines in extensions check where they run. Beyond that the main thread's stack is extended in
 * place, and any other thread goes on in a large separate area.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libmcount/sys.h"

extern THREAD_LOCAL uintptr_t stack_floor __attribute__((visibility("hidden")));

ALWAYS_INLINE bool stack_is_low(void)
{
	return arch_stack_pointer() < stack_floor;
}

/* Calls function(argument) with as much stack as can be had. Needs the interpreter's lock. */
void stack_call_with_room(void (*function)(void *), void *argument);
