/*
 * A patch may not reach its trampoline, if a binary is huge or its neighbours leave no room. It
 * then leads to a veneer: a longer jump, in whatever few pages are free nearby. For use inside
 * runtime_call(), with the patches locked.
 */
#pragma once

#include "libmcount/code/modules.h"

/* What a patch at `entry` must jump to: the trampoline or a veneer. NULL if there is no room. */
const char *veneers_reach(const struct module *module, const char *entry, const char *trampoline);

/* Frees those of a module that has been unloaded. */
void veneers_drop(const struct module *module);
