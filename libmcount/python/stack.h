/*
 * More C stack for deep Python recursion.
 *
 * The main thread's stack is extended in place. Any other thread stays on its own stack until too
 * little of that is left for C code, and then goes on in a large separate area. Neither is done if
 * the interpreter, or a virtual machine in the process, checks where the stack pointer is.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#include "libmcount/os/sys.h"

extern THREAD_LOCAL uintptr_t stack_floor __attribute__((visibility("hidden")));

ALWAYS_INLINE bool stack_is_low(void)
{
	return arch_stack_pointer() < stack_floor;
}

/* Notes whether a newly loaded library is such a virtual machine. */
void stack_note_library(const struct link_map *library);

/* Calls function(argument) with enough stack, or else only returns false. Needs the GIL. */
bool stack_call_with_room(void (*function)(void *), void *argument);
