/* Asking /proc what is mapped where. For use inside runtime_call(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers in /proc/self/maps. On overlayfs and btrfs, stat() may give different ones. */
struct mapped_file {
	uint64_t device;
	uint64_t inode;
};

struct mapping {
	uintptr_t start;
	uintptr_t end;
	bool is_closed; /* to reading, writing and running */
	struct mapped_file file;
	const char *path; /* or NULL */
};

/* Visits the mappings in address order, until `visit` returns true. -ENOENT if it never does. */
long mappings_each(bool (*visit)(const struct mapping *mapping, void *context), void *context);

/*
 * `path` is NULL, or has room for PATH_MAX bytes; it is left alone if the mapping has no path.
 * Returns 0 or -errno.
 */
long mappings_find(uintptr_t address, struct mapped_file *file, char *path);
