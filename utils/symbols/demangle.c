#include "utils/symbols/demangle.h"

#include <ctype.h>
#include <stdbool.h>

#include "utils/base/array.h"

/* From the C++ ABI library, which has no C header. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

char *demangle_signature(const char *symbol)
{
	int status;
	char *text =
		strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;

	return text ? text : memory_string(symbol);
}

static void remove_spans(char *text, const char *opening)
{
	for (char *start, *end; (start = strstr(text, opening)) && (end = strchr(start, ']'));)
		memmove(start, end + 1, strlen(end));
}

static void remove_parameters(char *text)
{
	char *at = strrchr(text, ')');
	int depth = 0;

	/* In "(anonymous namespace)::variable" the parentheses are part of the name. */
	if (!at || at[1] == ':')
		return;
	for (; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth == 0) {
			*at = '\0';
			return;
		}
	}
}

static bool starts_operator(const char *text, const char *at)
{
	return strncmp(at, "operator", 8) == 0 && (at == text || at[-1] == ':' || at[-1] == ' ') &&
	       !isalnum((unsigned char)at[8]) && at[8] != '_';
}

/* Only a template's symbol has one. It ends at the last space outside all brackets. */
static void remove_return_type(char *text)
{
	const char *name = text;
	int depth = 0;

	if (!*text || text[strlen(text) - 1] != '>')
		return;
	for (const char *at = text; *at && (depth || !starts_operator(text, at)); at++) {
		depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
		if (*at == ' ' && depth == 0 && strncmp(at, " const::", 8) != 0)
			name = at + 1;
	}
	memmove(text, name, strlen(name) + 1);
}

/* These clones stand in for the whole function. A .part is called by it, so it keeps its suffix. */
static void remove_clone_suffix(char *text)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".lto_priv.", ".llvm." };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		char *start = strstr(text, suffixes[i]);

		if (start) {
			char *end = start + strlen(suffixes[i]);

			end += strspn(end, "0123456789");
			memmove(start, end, strlen(end) + 1);
		}
	}
}

char *demangle_name(const char *signature)
{
	char *name = memory_string(signature);
	bool is_part = strstr(signature, "[clone .part.") != NULL;

	remove_spans(name, " [clone ");
	remove_spans(name, "[abi:");
	remove_parameters(name);
	remove_return_type(name);
	remove_clone_suffix(name);
	if (!is_part)
		return name;

	char *part = memory_format("%s.part", name);

	free(name);
	return part;
}
