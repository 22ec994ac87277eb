/* Files and paths. Functions that fail leave the cause in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "utils/base/array.h"

/* Opens a regular file, and refuses anything else without blocking. Returns -1 on failure. */
int file_open(const char *path, int flags);

/* As AUTO_FREE, for a descriptor, which may be -1. Closing it leaves errno as it was. */
#define AUTO_CLOSE AUTO(file_close_at)
void file_close_at(const int *fd);

/* One read() of a regular file's first bytes, as suits /proc. Returns their count, or -1. */
ssize_t file_read_start(const char *path, void *data, size_t size);

/* All of a regular file, malloc'd, or NULL. */
void *file_read(const char *path, size_t *size);

/* Where a sparse file next has data, at or after `offset`; UINT64_MAX if nowhere. */
uint64_t file_skip_hole(int fd, uint64_t offset);

/* These transfer all of `size`, or fail. */
bool file_read_at(int fd, void *data, size_t size, uint64_t offset);
bool file_write(int fd, const void *data, size_t size);

/* Creates or replaces a file that only its owner can use. */
bool file_create(const char *path, const void *data, size_t size);

/* The same in one step, with the folders that it needs, if it can. For caches. */
void file_replace(const char *path, const void *data, size_t size);

/* Whether someone holds an exclusive flock on the file. */
bool file_is_locked(const char *path);

/* The numbers of a folder's files with names such as "12.ring", ascending. Free the items. */
number_array file_list_numbered(const char *folder, const char *suffix);

const char *path_base(const char *path);

/* Whether two paths are spelled alike, or lead to one file. */
bool path_is_same(const char *one, const char *other);

/* Whether `path` is below `folder`, going by their text alone. */
bool path_is_inside(const char *path, const char *folder);

/* The top of the git checkout that holds an absolute folder, or else that folder. Malloc'd. */
char *path_checkout(const char *folder);

/* Likewise: the rest of the path, which is "" for the folder itself; or NULL if it is outside. */
const char *path_below(const char *path, const char *folder);

/* The number in a name such as "12.ring", or 0 if the name is not of that form. */
uint32_t path_number(const char *name, const char *suffix);

/* Removes "." and ".." from an absolute path, in place, going by its text alone. */
void path_normalize(char *path);
