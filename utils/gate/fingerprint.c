#include "utils/gate/fingerprint.h"

#include "utils/source/definition.h"

#define LONGEST_TEST (1 << 20)
#define COSMETIC " \t\n\f\\,()'\""

/* Baselines store the hash, so it must never change. It is FNV-1a. */
#define HASH_START 2166136261u
#define HASH_PRIME 16777619u

uint32_t fingerprint_function(struct sources *sources, const struct trace *trace,
			      const struct function *function)
{
	const struct source_file *file = sources_open(sources, trace, function->file);
	size_t size = file->is_python ? source_definition(file, function, LONGEST_TEST) : 0;

	if (!size)
		return 0;

	AUTO_FREE char *text =
		memory_check(strndup(file->text + file->lines.items[function->line - 1], size));
	uint32_t hash = HASH_START;

	definition_blank_comments(text);
	for (const char *at = text; *at; at++)
		if (!strchr(COSMETIC, *at))
			hash = (hash ^ (uint8_t)*at) * HASH_PRIME;
	return hash;
}
