/* Each failure is a test case. A verdict without any has one that passes. */
#include "utils/view/verdict_ci.h"

#define SUITE "xtrace check"
#define CLASS "xtrace"

static void print_attribute(struct output *out, const char *name, const char *value)
{
	output_format(out, " %s=\"", name);
	output_escaped(out, value, TEXT_XML);
	output_string(out, "\"");
}

static void print_lines(struct output *out, char *lines)
{
	while (lines) {
		output_escaped(out, strsep(&lines, "\n"), TEXT_XML);
		output_string(out, lines ? "\n" : "");
	}
}

/* CI systems show only one of the cases that have one name, so a repeat gets a number. */
typedef MAP(unsigned) name_counts;

static void print_case(struct compared_view *view, const struct failure *failure,
		       name_counts *names)
{
	AUTO(told_failure_free) struct told_failure told = verdict_tell_failure(view, failure);
	unsigned repeat = ++*map_at(names, told.title, strlen(told.title));
	struct output *out = view->table.out;

	if (repeat > 1)
		memory_replace(&told.title, memory_format("%s (%u)", told.title, repeat));
	output_string(out, "    <testcase classname=\"" CLASS "\"");
	print_attribute(out, "name", told.title);
	if (told.file) {
		print_attribute(out, "file", told.file);
		output_format(out, " line=\"%u\"", told.line);
	}
	output_string(out, " time=\"0\">\n      <failure");
	print_attribute(out, "type", failed_rule_names[failure->rule]);
	print_attribute(out, "message", failure->message);
	output_string(out, ">");
	print_lines(out, told.text);
	output_string(out, "</failure>\n    </testcase>\n");
}

void verdict_print_junit(struct compared_view *view, const struct verdict *verdict)
{
	size_t count = view->top ? compared_row_count(view, verdict->failures.count)
				 : verdict->failures.count;
	AUTO_FREE char *totals = memory_format(
		"name=\"" SUITE "\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" time=\"0\"",
		count ? count : 1, count);
	AUTO_FREE_MAP name_counts names = { 0 };
	struct output *out = view->table.out;

	output_format(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n", totals);
	output_format(out, "  <testsuite %s skipped=\"0\">\n", totals);
	for (size_t i = 0; i < count; i++)
		print_case(view, &verdict->failures.items[i], &names);
	if (!count)
		output_string(out, "    <testcase classname=\"" CLASS
				   "\" name=\"calls\" time=\"0\"/>\n");
	output_string(out, "    <system-out>");
	for (size_t i = 0; i < verdict->notes.count; i++) {
		output_escaped(out, verdict->notes.items[i], TEXT_XML);
		output_escaped(out, verdict->hints.items[i], TEXT_XML);
		output_string(out, "\n");
	}
	if (view->top)
		compared_print_omitted(view, verdict->failures.count);
	output_string(out, "</system-out>\n  </testsuite>\n</testsuites>\n");
}
