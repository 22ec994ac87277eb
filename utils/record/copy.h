/* Copying between files. These set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Appends the bytes from `start` to `end` of one file to another. */
bool copy_bytes(int from, uint64_t start, uint64_t end, int to);

/* Copies a file to a new one of the same name in another folder. Returns that, open, or -1. */
int copy_file(const char *from_folder, const char *to_folder, const char *name);
