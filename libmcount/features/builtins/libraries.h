/* Hooks the binaries that Python calls into. For runtime_call(), with the patches locked. */
#pragma once

#include "libmcount/code/modules.h"

/* Hooks the methods in the module's table, once. False if it has no table. */
bool libraries_prepare(struct module *module);

/* Calls libraries_prepare() if the address is in an extension. This takes the lock itself. */
void libraries_prepare_extension(void *address);

/* This needs no lock. */
bool libraries_is_interpreter(const struct module *module);

/* Leaves a gap for a failed patch. `result` is -errno, or 0 if the code was not as planned. */
void libraries_report(long result);
