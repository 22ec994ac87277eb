#include "utils/symbols/call_line.h"

#include "utils/format/prefix.h"
#include "utils/symbols/types.h"

#define MAX_SCOPE_DEPTH 256

/* The program's own functions have this prefix. Cython's helpers have "__Pyx_". */
static bool is_from_cython_source(Dwarf_Die *function)
{
	return text_starts_with(die_name(function), "__pyx_");
}

static struct source_line line_of_inlining(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Files *files;
	const char *file =
		dwarf_getsrcfiles(unit, &files, NULL) == 0
			? dwarf_filesrc(files, die_number(inlined, DW_AT_call_file, 0), NULL, NULL)
			: NULL;

	return (struct source_line){ file,
				     file ? (unsigned)die_number(inlined, DW_AT_call_line, 0) : 0 };
}

/* Moves to the block or inlined function in `scope` that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	die_for_each(&child, scope) {
		if (dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

struct call_lines call_lines_find(Dwarf_Die *unit, Dwarf_Die *function, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	struct call_lines lines = { .innermost.file = dwarf_linesrc(row, NULL, NULL) };
	int line;

	if (lines.innermost.file && dwarf_lineno(row, &line) == 0)
		lines.innermost.line = (unsigned)line;
	lines.outermost = lines.innermost;
	if (!function)
		return lines;

	Dwarf_Die scope = *function;
	bool is_cython = is_from_cython_source(&scope);

	for (int depth = 0; depth < MAX_SCOPE_DEPTH && descend(&scope, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		if (!lines.inlining.line)
			lines.outermost = line_of_inlining(unit, &scope);
		lines.inlining = line_of_inlining(unit, &scope);
		if (is_cython)
			lines.cython = lines.inlining;
		is_cython = is_from_cython_source(&scope);
	}
	if (is_cython)
		lines.cython = lines.innermost;
	return lines;
}
