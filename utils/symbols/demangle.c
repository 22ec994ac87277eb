#include "utils/symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

#include "utils/base/memory.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

char *demangle_signature(const char *symbol)
{
	char *text = cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI);

	return text ? text : memory_string(symbol);
}

static void remove_abi_tags(char *text)
{
	for (char *start, *end; (start = strstr(text, "[abi:")) && (end = strchr(start, ']'));)
		memmove(start, end + 1, strlen(end + 1) + 1);
}

/*
 * Compilers add suffixes such as .isra.0 to their copies of a function. Those stand in for the
 * whole of it, except for a .part, which the function calls and so must not be counted as.
 */
char *demangle_name(const char *symbol)
{
	size_t length = symbol[0] == '.' ? strlen(symbol) : strcspn(symbol, ".");
	const char *suffix = symbol + length;
	char *name = cplus_demangle_v3(symbol, DMGL_ANSI);

	if (name)
		remove_abi_tags(name);
	else
		name = memory_check(strndup(symbol, length));
	if (!strstr(suffix, ".part."))
		return name;

	char *part = memory_format("%s.part", name);

	free(name);
	return part;
}
