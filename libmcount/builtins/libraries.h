/* The binaries that Python calls into. For use inside runtime_call(), with the patches locked. */
#pragma once

#include "libmcount/native/modules.h"

/* Hooks the methods in the module's table, once. False if it has no table. */
bool libraries_prepare(struct module *module);

/* The same for every loaded extension. It takes the lock itself. */
void libraries_prepare_all(void);

/* These two need no lock. The second is false until the interpreter has been prepared. */
bool libraries_is_interpreter(const struct module *module);
bool libraries_in_interpreter(uintptr_t address);

/* Leaves the gap for a patch that failed with -errno, or with 0 as the code was not as planned. */
void libraries_report(long result);
