/*
 * Traces functions that were not built for it, by replacing their first instructions with a jump.
 *
 * No thread may be inside the bytes that change. So a binary is patched as it is loaded, or while
 * the process has one thread, or while the recorder holds the others still. If it may not, each
 * patch waits until every other thread is asleep somewhere else.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Patches the wanted binaries that are new. `loading` is inside one that has not run yet, or 0. */
void patch_new_binaries(uintptr_t loading);

/* As a recording ends: leaves a gap if a wanted binary was loaded and never patched. */
void patch_check_missed(void);

/* These are block_begins, block_ended and settings_changed in core/feature.h. */
void patch_running_program(bool has_python);
void patch_undo_all(void);
void patch_forget_plans(void);
