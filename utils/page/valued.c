#include "utils/page/valued.h"

#include <sys/param.h>

#define MAX_ARGUMENTS 16

/* A value may take more than the least only while its call's values are within CALL_SIZE. */
#define LEAST_VALUE_SIZE 200
#define CALL_SIZE 4000

static int compare_longest_first(const void *left, const void *right)
{
	const struct valued_call *a = left, *b = right;

	if (a->duration != b->duration)
		return ORDER(b->duration, a->duration);
	return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->thread, b->thread);
}

static void keep_longest(struct valued *valued)
{
	array_sort(&valued->calls, compare_longest_first);
	while (valued->calls.count > valued->most) {
		struct valued_call *call = &valued->calls.items[--valued->calls.count];

		valued->least = call->duration + 1;
		free(call->lines);
	}
}

static void add_piece(byte_array *lines, const char *text, const char *end)
{
	size_t room = lines->count < CALL_SIZE ? CALL_SIZE - lines->count : 0;
	AUTO_FREE char *clean = tables_clean_text(text, strlen(text), MAX(room, LEAST_VALUE_SIZE));

	array_append(lines, clean, strlen(clean));
	array_append(lines, end, 1);
}

static void add_line(byte_array *lines, const char *label, const char *text)
{
	add_piece(lines, label, "\t");
	add_piece(lines, text, "\n");
}

void valued_add(struct valued *valued, const struct trace *trace, uint32_t thread,
		const struct walk_event *exit, const struct values *values)
{
	struct value_reader *reader = &valued->reader;
	byte_array lines = { 0 };

	if (!values->arguments.count && !values->result.count)
		return;
	valued->seen++;
	if (exit->duration < valued->least)
		return;
	values_read_arguments(reader, &trace->functions.items[exit->function], values);
	for (size_t i = 0; i < reader->values.count && i < MAX_ARGUMENTS; i++)
		add_line(&lines, reader->values.items[i].name, reader->values.items[i].text);
	if (reader->values.count > MAX_ARGUMENTS)
		add_line(&lines, "…", "more arguments");

	const struct value *result = values_read_result(reader, values);

	if (result)
		add_line(&lines, result->is_raised ? "Raised" : "Returned",
			 result->is_raised && *result->type ? result->type : result->text);
	array_add(&lines);
	*array_add(&valued->calls) =
		(struct valued_call){ exit->time - exit->duration, exit->duration, exit->function,
				      thread, (char *)lines.items };
	if (valued->calls.count > 2 * valued->most)
		keep_longest(valued);
}

size_t valued_write(struct tables *tables, struct valued *valued, const uint32_t *rows)
{
	keep_longest(valued);
	array_for_each(call, &valued->calls) {
		tables_add(tables, NUMBER("thread", call->thread), NUMBER("start", call->start),
			   NUMBER("length", call->duration),
			   NUMBER("function", rows[call->function]), LINES("lines", call->lines));
		free(call->lines);
	}
	tables_end(tables, "values");
	free(valued->calls.items);
	value_reader_free(&valued->reader);
	return valued->calls.count;
}
