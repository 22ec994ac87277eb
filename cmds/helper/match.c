#include "cmds/helper/match.h"

#include "cmds/helper/prototype.h"
#include "utils/base/array.h"
#include "utils/format/pattern.h"
#include "utils/symbols/demangle.h"

/* What the user has specified overrules DWARF, and the last specification overrules the others. */
static void store_signature(struct binary *binary, const struct binary_function *function,
			    const char *name, const char *former, const struct pattern *patterns,
			    size_t count, byte_array *signatures)
{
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
	struct pattern *patterns = patterns_from_control(control, &pattern_count);
	const struct binary_function *functions = binary_functions(binary, &function_count);
	ARRAY(struct match_range) ranges = { 0 };
	byte_array signatures = { 0 };

	for (size_t i = 0; i < function_count; i++) {
		char *name = demangle_name(functions[i].symbol);
		char *former = demangle_former_name(functions[i].symbol);
		unsigned marks = patterns_mark_either(patterns, pattern_count, name, former);

		if (marks)
			*array_add(&ranges) =
				(struct match_range){ functions[i].start, functions[i].end, marks,
						      signatures.count };
		if (marks & (SELECT_ARGUMENTS | SELECT_RESULT))
			store_signature(binary, &functions[i], name, former, patterns,
					pattern_count, &signatures);
		free(former);
		free(name);
	}

	size_t table_size = ranges.count * sizeof(struct match_range);

	*size = sizeof(struct match_file) + table_size + signatures.count;

	struct match_file *answer = memory_zeroed(1, *size);

	answer->count = ranges.count;
	if (ranges.count)
		memcpy(answer->ranges, ranges.items, table_size);
	if (signatures.count)
		memcpy(answer->ranges + ranges.count, signatures.items, signatures.count);
	for (size_t i = 0; i < pattern_count; i++)
		pattern_free(&patterns[i]);
	free(patterns);
	free(ranges.items);
	free(signatures.items);
	return answer;
}
