/* Changing a module's code and data. For use inside runtime_call(), with the patches locked. */
#pragma once

#include "libmcount/code/modules.h"

/*
 * Makes the module's code between two of its file's addresses writable, and puts the trampolines of
 * a set in place. Returns 0 or -errno. Either way, call apply_end().
 */
long apply_begin(const struct module *module, struct patch_set *set, uint64_t start, uint64_t end);
void apply_end(const struct module *module, uint64_t start, uint64_t end);

/*
 * False if the code is not what the patch expects. A function that is patched already stays so. For
 * one that cannot reach its trampoline, apply_end() leaves a gap.
 */
bool apply_patch(struct module *module, const struct patch_set *set, const struct patch *patch);

/* Puts the code back as it was. False if the function was not patched from this set. */
bool apply_undo(struct module *module, const struct patch_set *set, const struct patch *patch);

/* Returns the -P, --libcall or --interpreter patch of the function at `start`, or NULL. */
const struct patch *apply_chosen(const struct module *module, uintptr_t start);

/* Stores a pointer in the module's data, even where that is read-only. */
bool apply_pointer(const struct module *module, uintptr_t *place, uintptr_t value);

/* As apply_pointer(), in whichever object holds `place`. This needs no lock. */
bool apply_pointer_anywhere(uintptr_t *place, uintptr_t value);

/* Logs how many of the module's functions are patched, and a line for each that was refused. */
void apply_log(const struct module *module, struct log_string refusals);

/* The same for the chosen patches, which later recordings do not have. */
void apply_log_chosen(const struct module *module, struct log_string refusals);

/* Logs one refusal, unless it has done so before. */
void apply_refuse(const struct module *module, const char *reason, const char *name);
