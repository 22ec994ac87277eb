/* Getting a module's table of callables. For use inside runtime_call(), with the patches locked. */
#pragma once

#include "libmcount/code/modules.h"

/* Fills in `module->callables` from the cache, or else from the helper. Failure leaves a gap. */
bool table_load(struct module *module, bool is_interpreter);
