/*
 * Patches that could not be taken out while other threads ran, since no one store does that. Such a
 * patch stays, with its hook idle, until the next block begins. Call these with the modules held.
 */
#pragma once

#include "libmcount/code/modules.h"

/* As apply_undo(), for a patch of `module->chosen`. False if it is not in place. */
bool leftovers_add(struct module *module, const struct patch *patch);

/* Takes them all out, with the other threads stopped if that is allowed. */
void leftovers_undo(void);

bool leftovers_exist(void);
