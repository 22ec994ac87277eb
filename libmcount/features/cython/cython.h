/*
 * With --call-sites, finds the place in Cython code that is calling a Python function or a builtin.
 * Such a call passes through Cython's helpers and the interpreter, so this steps up the stack and
 * notes each return address in the Cython module. Readers take the innermost that has a line of
 * Cython source, and else the Python line.
 */
#pragma once

#include "libmcount/core/thread.h"

/* For `sites_refine`; see core/sites.h. */
uint32_t cython_refine_site(struct thread *thread, handle_t callee, uint32_t site, uintptr_t slot);

/* A library has been unloaded. For use inside runtime_call(). */
void cython_forget_range(uintptr_t start, uintptr_t end);
