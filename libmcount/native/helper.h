/* Asking xtrace-helper, which can read symbols and machine code. For use inside runtime_call(). */
#pragma once

#include "libmcount/native/modules.h"
#include <stddef.h>

/*
 * Runs one of its commands on a module's file, and maps the answer, which may be empty. `roles`
 * and `copy` are its last arguments, or NULL. Returns 0 or -errno.
 */
long helper_ask(const char *command, const struct module *module, const char *roles,
		const char *copy, void **answer, size_t *size);
