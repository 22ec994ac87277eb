/*
 * xtrace-helper does for the runtime what needs libraries that must stay out of the traced program.
 *
 *     xtrace-helper match CONTROL BINARY OUTPUT
 *
 * writes the functions of BINARY that the recording's patterns select, as struct match_range.
 */
#include <stdio.h>

#include "utils/base/array.h"
#include "utils/base/file.h"
#include "utils/format/pattern.h"
#include "utils/symbols/binary.h"
#include "utils/symbols/demangle.h"

static bool write_matches(const struct control *control, const struct binary *binary,
			  const char *output)
{
	size_t pattern_count, function_count;
	struct pattern *patterns = patterns_from_control(control, &pattern_count);
	const struct binary_function *functions = binary_functions(binary, &function_count);
	ARRAY(struct match_range) ranges = { 0 };

	for (size_t i = 0; i < function_count; i++) {
		char *name = demangle_name(functions[i].symbol);
		unsigned marks = patterns_mark(patterns, pattern_count, name);

		if (marks)
			*array_add(&ranges) =
				(struct match_range){ functions[i].start, functions[i].end, marks };
		free(name);
	}

	bool written = file_create(output, ranges.items, ranges.count * sizeof(struct match_range));

	for (size_t i = 0; i < pattern_count; i++)
		pattern_free(&patterns[i]);
	free(patterns);
	free(ranges.items);
	return written;
}

int main(int argc, char **argv)
{
	if (argc != 5 || strcmp(argv[1], "match") != 0) {
		fputs("xtrace-helper: this is part of xtrace, and not for running by hand\n",
		      stderr);
		return 2;
	}

	size_t size = 0;
	struct control *control = file_read(argv[2], &size);
	struct binary *binary = binary_open(argv[3]);
	bool done = control && binary && write_matches(control, binary, argv[4]);

	binary_close(binary);
	free(control);
	return done ? 0 : 1;
}
