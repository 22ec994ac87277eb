#include "utils/gate/fingerprint.h"

#include <fnmatch.h>

#include "utils/analysis/name_table.h"
#include "utils/source/definition.h"

#define LONGEST_TEST (1 << 20)
#define COSMETIC " \t\n\f\\,()'\""
#define SHARED_FIXTURES "@(set[Uu]p|tear[Dd]own)@(Class|Module|TestData|_class|_module)"

/* Baselines store the hash, so it must never change. It is FNV-1a. */
#define HASH_START 2166136261u
#define HASH_PRIME 16777619u

/* Without its comments. Malloc'd, or NULL. */
static char *read_definition(struct sources *sources, const struct trace *trace,
			     const struct function *function)
{
	const struct source_file *file = sources_open(sources, trace, function->file);
	size_t size = file->is_python ? source_definition(file, function, LONGEST_TEST) : 0;

	if (!size)
		return NULL;

	char *text =
		memory_check(strndup(file->text + file->lines.items[function->line - 1], size));

	definition_blank_comments(text);
	return text;
}

uint32_t fingerprint_function(struct sources *sources, const struct trace *trace,
			      const struct function *function)
{
	AUTO_FREE char *text = read_definition(sources, trace, function);
	uint32_t hash = HASH_START;

	for (const char *at = text; at && *at; at++)
		if (!strchr(COSMETIC, *at))
			hash = (hash ^ (uint8_t)*at) * HASH_PRIME;
	return text ? hash : 0;
}

bool fingerprint_is_autouse(struct sources *sources, const struct trace *trace,
			    const struct function *fixture)
{
	AUTO_FREE char *text = read_definition(sources, trace, fixture);

	return text && strstr(text, "autouse");
}

bool fingerprint_is_shared(struct sources *sources, const struct trace *trace,
			   const struct function *fixture)
{
	AUTO_FREE char *text = read_definition(sources, trace, fixture);
	char *def = text ? strstr(text, "def ") : NULL;

	if (def)
		*def = '\0';
	return fnmatch(SHARED_FIXTURES, name_last_part(fixture->name), FNM_EXTMATCH) == 0 ||
	       (def && strstr(text, "scope") && !strstr(text, "function"));
}
