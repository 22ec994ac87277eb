/*
 * Tracing functions that were not built for it, by replacing their first instructions with a jump.
 *
 * A binary is patched as it is loaded, before any of its code runs, or else only while the process
 * has one thread. So no thread is ever inside the bytes that change.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Patches the wanted binaries that are new. `loading` is inside one that has not run yet, or 0. */
void patch_new_binaries(uintptr_t loading);

/* At exit: leaves a gap if a wanted binary was loaded and never patched. */
void patch_check_missed(void);
