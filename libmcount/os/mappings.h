/* Asking /proc which file is mapped at an address. For use inside runtime_call(). */
#pragma once

#include <stdint.h>

/* The numbers in /proc/self/maps. On overlayfs and btrfs, stat() may give different ones. */
struct mapped_file {
	uint64_t device;
	uint64_t inode;
};

/*
 * `path` is NULL, or has room for PATH_MAX bytes; it is left alone if the mapping has no path.
 * Returns 0 or -errno.
 */
long mappings_find(uintptr_t address, struct mapped_file *file, char *path);
