/* The line of source that makes the call at an address. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "utils/symbols/cython_source.h"

/* Lines are 0 where they are not known. Files are as the DWARF spells them. */
struct call_lines {
	struct source_line innermost; /* as in the table of lines */
	struct source_line inlining;  /* that calls the innermost inlined function there */
	struct source_line outermost; /* in the function itself */
	struct source_line cython;    /* in the innermost function that is not a Cython helper */
};

/* `function` is the entry of the function that holds the address, or NULL. */
struct call_lines call_lines_find(Dwarf_Die *unit, Dwarf_Die *function, uint64_t address);
