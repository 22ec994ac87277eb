/*
 * Finds the file that a module was loaded from. Its path may lead to another file by now, or to
 * none: the file may have been deleted, replaced or in a memfd, or the process may have changed its
 * root. The module's mapping still holds the file, and copying it from there takes no privilege.
 *
 * For use inside runtime_call(), with the lock on patches held.
 */
#pragma once

#include <sys/stat.h>

#include "libmcount/code/modules.h"

/* Describes the file at the module's path. False unless that is the file that was loaded. */
bool origin_stat(const struct module *module, struct stat *status);

/* Opens the file, or else a copy of it, for reading. Returns a descriptor or -errno. */
long origin_open(const struct module *module);

/* The same, but goes by the build id alone where it can, which saves reading /proc/self/maps. */
long origin_open_quickly(const struct module *module);

/* Writes a copy to `fd`, if that leaves `reserve` bytes free. Returns 0 or -errno. */
long origin_copy(const struct module *module, int fd, uint64_t reserve);
