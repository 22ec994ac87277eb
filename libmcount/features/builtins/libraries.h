/* The binaries that Python calls into. For use inside runtime_call(), with the patches locked. */
#pragma once

#include "libmcount/code/modules.h"

/* Hooks the methods in the module's table, once. False if it has no table. */
bool libraries_prepare(struct module *module);

/* The same for every loaded extension. It takes the lock itself. */
void libraries_prepare_all(void);

/* This needs no lock. */
bool libraries_is_interpreter(const struct module *module);

/* Leaves the gap for a patch that failed with -errno, or with 0 as the code was not as planned. */
void libraries_report(long result);
