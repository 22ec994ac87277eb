/* The functions of an executable or library, from its symbols and DWARF, or its debug file's. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "utils/symbols/cython_source.h"

/* Addresses are the file's own, before relocation. Strings belong to the binary. */
struct binary_function {
	uint64_t start;
	uint64_t end;
	const char *symbol;
	const char *file; /* NULL until binary_find_source() finds it */
	unsigned line;
	Dwarf_Off entry; /* in the DWARF; likewise 0 until then */
	bool is_exported;
	bool is_embedded; /* its symbol is in .gnu_debugdata */
	unsigned rank;	  /* among the symbols at one address, the lowest is used */
};

struct binary;

/*
 * Takes over `fd`, and reads the symbols at once. `path` only tells where to look for a debug file.
 * NULL if `fd` is negative or the file is not ELF.
 */
struct binary *binary_open(int fd, const char *path);
void binary_close(struct binary *binary);

/* The same, and faster for a huge file. But once that has changed, the binary may only be closed.
 */
struct binary *binary_map(int fd, const char *path);
bool binary_has_changed(const struct binary *binary);

/* A binary without a build id has the empty one. */
bool binary_has_build_id(const struct binary *binary, const void *id, size_t size);

/* In address order, without overlaps. */
const struct binary_function *binary_functions(const struct binary *binary, size_t *count);
const struct binary_function *binary_function_at(const struct binary *binary, uint64_t address);

/* The name of a function that has no symbol: "libz.so.1+0x3e40". Malloc'd. */
char *binary_name_by_address(const char *path, uint64_t address);

/* Fills in the function's file and line, if the binary has them. */
void binary_find_source(struct binary *binary, const struct binary_function *function);

/*
 * The line that makes the call at an address in the function, or with `is_inlined`, the line where
 * the code at that address was inlined. It is 0 if it is not known. Cython source comes before the
 * C that was made from it, and sets `*is_cython`.
 */
struct source_line binary_find_call(struct binary *binary, const struct binary_function *function,
				    uint64_t address, bool is_inlined, bool *is_cython);

/* As that, but where code is inlined, the line is the function's own. */
struct source_line binary_find_line(struct binary *binary, const struct binary_function *function,
				    uint64_t address);

/* How to find the caller's registers at an address. Malloc'd, or NULL. */
Dwarf_Frame *binary_unwind_rules(struct binary *binary, uint64_t address);

/* Finds the function's entry in the DWARF, if it has one. */
bool binary_find_entry(struct binary *binary, const struct binary_function *function,
		       Dwarf_Die *entry);
