#include "cmds/helper/match.h"

#include "cmds/helper/prototype.h"
#include "utils/base/array.h"
#include "utils/base/parallel.h"
#include "utils/format/pattern.h"
#include "utils/symbols/demangle.h"

/* How many functions a thread names at a time. */
#define SHARE 512

struct matching {
	const struct pattern *patterns;
	size_t pattern_count;
	const struct binary_function *functions;
	unsigned *marks; /* of each function */
};

static void match_function(void *context, size_t index)
{
	const struct matching *matching = context;
	AUTO_FREE char *former = NULL;
	AUTO_FREE char *name = demangle_names(matching->functions[index].symbol, &former);

	matching->marks[index] =
		patterns_mark_either(matching->patterns, matching->pattern_count, name, former);
}

/* What the user has specified overrules DWARF, and the last specification overrules the others. */
static void store_signature(struct binary *binary, const struct binary_function *function,
			    const struct pattern *patterns, size_t count, byte_array *signatures)
{
	AUTO_FREE char *former = NULL;
	AUTO_FREE char *name = demangle_names(function->symbol, &former);
	struct prototype prototype = { 0 };

	prototype_read(&prototype, binary, function);
	for (const struct pattern *pattern = patterns; pattern < patterns + count; pattern++) {
		const char *next = pattern->text + strlen(pattern->text) + 1;

		if (next[0] == CONTROL_FORMATS && next[1] &&
		    patterns_mark_either(pattern, 1, name, former))
			signature_parse(&prototype.signature, next + 1,
					pattern->mark == SELECT_RESULT);
	}
	prototype_store(&prototype, signatures);
}

void *match_make(const struct control *control, struct binary *binary, size_t *size)
{
	size_t pattern_count, function_count;
	AUTO_FREE struct pattern *patterns = patterns_from_control(control, &pattern_count);
	const struct binary_function *functions = binary_functions(binary, &function_count);
	AUTO_FREE ARRAY(struct match_range) ranges = { 0 };
	AUTO_FREE byte_array signatures = { 0 };
	AUTO_FREE unsigned *all_marks = memory_zeroed(function_count, sizeof(*all_marks));

	parallel_for(function_count, SHARE, match_function,
		     &(struct matching){ patterns, pattern_count, functions, all_marks });
	for (size_t i = 0; i < function_count; i++) {
		unsigned marks = all_marks[i];

		if (marks)
			*array_add(&ranges) =
				(struct match_range){ functions[i].start, functions[i].end, marks,
						      signatures.count };
		if (marks & (SELECT_ARGUMENTS | SELECT_RESULT))
			store_signature(binary, &functions[i], patterns, pattern_count,
					&signatures);
	}
	for (size_t i = 0; i < pattern_count; i++)
		pattern_free(&patterns[i]);

	byte_array file = { 0 };

	array_append(&file, &(struct match_file){ ranges.count }, sizeof(struct match_file));
	array_append(&file, ranges.items, ranges.count * sizeof(struct match_range));
	array_append(&file, signatures.items, signatures.count);
	*size = file.count;
	return file.items;
}
