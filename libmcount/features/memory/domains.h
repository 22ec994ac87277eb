/*
 * Hooks Python 3's three domains of allocators with PyMem_SetAllocator(). Other tools may put their
 * hooks on top. For use inside runtime_call().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if the interpreter lacks the functions. */
bool domains_hook(void);

/* Leaves a hook that another tool's still calls. If one was taken out, that is a gap. */
void domains_unhook(void);

/* Whether a hook passes its calls on to this function. */
bool domains_relay(uintptr_t function);
