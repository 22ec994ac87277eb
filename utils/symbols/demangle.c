#include "utils/symbols/demangle.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "utils/base/memory.h"
#include "utils/symbols/libiberty.h"

/*
 * What a compiler has added to a symbol, from a dot on, or else its end. In Rust's older mangling,
 * dots also stand for colons, and the name ends with "17h", a hash of 16 digits, and 'E'.
 */
const char *demangle_suffix(const char *symbol)
{
	const char *name_end = symbol;

	if (symbol[0] == '.')
		return symbol + strlen(symbol);
	for (const char *at = symbol; strncmp(symbol, "_ZN", 3) == 0 && (at = strstr(at, "17h"));
	     at++)
		if (strspn(at + 3, "0123456789abcdef") == 16 && at[19] == 'E')
			name_end = at;
	return name_end + strcspn(name_end, ".");
}

/* NULL unless it is in one of Rust's two manglings. The older one is valid C++ too. */
static char *demangle_rust(const char *symbol, int options)
{
	AUTO_FREE char *bare =
		memory_check(strndup(symbol, (size_t)(demangle_suffix(symbol) - symbol)));

	return rust_demangle(bare, options);
}

char *demangle_signature(const char *symbol)
{
	char *text = demangle_rust(symbol, DMGL_VERBOSE);

	if (!text)
		text = cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI);
	return text ? text : memory_string(symbol);
}

static void remove_abi_tags(char *text)
{
	for (char *start, *end; (start = strstr(text, "[abi:")) && (end = strchr(start, ']'));)
		memmove(start, end + 1, strlen(end + 1) + 1);
}

/*
 * Cython writes a prefix, each scope as its length, its name and '_', and then the function's name.
 * The wrapper (pw) and body (pf) of a def have a serial number before that, which a first body
 * lacks. Any other symbol stays as it is.
 */
static void demangle_cython(char *symbol)
{
	bool is_wrapper = strncmp(symbol, "__pyx_pw_", 9) == 0;
	bool is_def = is_wrapper || strncmp(symbol, "__pyx_pf_", 9) == 0;
	char *at = symbol + (is_def ? 9 : 8), *out = symbol, *name;

	if (!is_def && strncmp(symbol, "__pyx_f_", 8) != 0)
		return;
	for (size_t length; isdigit((unsigned char)*at); at = name + length + 1) {
		length = strtoul(at, &name, 10);
		if (length >= strlen(name) || length + 1 == strlen(name) || name[length] != '_' ||
		    (is_wrapper && !isdigit((unsigned char)name[length + 1])))
			break;
		out = (char *)memmove(out, name, length) + length;
		*out++ = '.';
	}
	if (out == symbol)
		return;
	at += is_def ? strspn(at, "0123456789") : 0;
	memmove(out, at, strlen(at) + 1);
}

/*
 * Compilers add suffixes such as .isra.0 to their copies of a function. Those stand in for the
 * whole of it, except for a .part, which the function calls and so must not be counted as.
 */
static char *name_unless_rust(const char *symbol)
{
	size_t length = symbol[0] == '.' ? strlen(symbol) : strcspn(symbol, ".");
	char *name = cplus_demangle_v3(symbol, DMGL_ANSI);

	if (name) {
		remove_abi_tags(name);
	} else {
		name = memory_check(strndup(symbol, length));
		demangle_cython(name);
	}
	if (strstr(symbol + length, ".part."))
		memory_replace(&name, memory_format("%s.part", name));
	return name;
}

char *demangle_name(const char *symbol)
{
	char *name = demangle_rust(symbol, 0);

	return name ? name : name_unless_rust(symbol);
}

char *demangle_names(const char *symbol, char **former)
{
	char *name = demangle_rust(symbol, 0);

	*former = name ? name_unless_rust(symbol) : NULL;
	return name ? name : name_unless_rust(symbol);
}
