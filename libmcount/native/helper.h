/* Asking xtrace-helper, which can read symbols and machine code. For use inside runtime_call(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Runs one of its commands on a module's file, and maps the answer, which may be empty. `detail`
 * is the command's last argument, or NULL. Returns 0 or -errno.
 */
long helper_ask(const char *command, const char *path, const char *detail, uint32_t module,
		void **answer, size_t *size);
