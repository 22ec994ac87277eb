/*
 * The functions that the assembly in arch/ may record by itself, in a table that it reads with one
 * load. A word has the low half of a handle, and below that the bits of an address that its place
 * does not tell. functions_known stays the authority.
 */
#pragma once

#include "libmcount/core/handle.h"

/* Enters the function, if its handle has nothing special. Uses no vector register. */
void recent_note(uintptr_t pc, handle_t handle);

/* Call this after the handles of these addresses have changed in functions_known. */
void recent_forget(uintptr_t start, uintptr_t end);
