/*
 * GitHub Actions reads workflow commands from a step's output, one a line. It also obeys "##[" in
 * the middle of any other line, so text from the program is only ever inside a command.
 */
#include "utils/view/verdict_ci.h"

/* These are written as %XX. */
#define SPECIAL_IN_MESSAGE "%\r\n"
#define SPECIAL_IN_PROPERTY SPECIAL_IN_MESSAGE ":,"

static void print_encoded(struct output *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			output_format(out, "%%%02X", (unsigned)*text);
		else
			output_bytes(out, text, 1);
	}
}

static void print_property(struct output *out, const char *opening, const char *value)
{
	AUTO_FREE char *shown = text_escape(value, TEXT_TERMINAL);

	output_string(out, opening);
	print_encoded(out, shown, SPECIAL_IN_PROPERTY);
}

static void print_message(struct output *out, const char *shown)
{
	output_string(out, "::");
	print_encoded(out, shown, SPECIAL_IN_MESSAGE);
	output_string(out, "\n");
}

static void print_error(struct compared_view *view, const struct failure *failure)
{
	AUTO(told_failure_free) struct told_failure told = verdict_tell_failure(view, failure);
	struct output *out = view->table.out;

	output_string(out, "::error ");
	if (told.file) {
		print_property(out, "file=", told.file);
		output_format(out, ",line=%u,", told.line);
	}
	print_property(out, "title=xtrace ", told.title);
	print_message(out, told.text);
}

void verdict_print_github(struct compared_view *view, const struct verdict *verdict)
{
	for (size_t i = 0; i < compared_row_count(view, verdict->failures.count); i++)
		print_error(view, &verdict->failures.items[i]);
	for (size_t i = 0; i < verdict->notes.count; i++) {
		AUTO_FREE char *note =
			memory_format("%s%s", verdict->notes.items[i], verdict->hints.items[i]);
		AUTO_FREE char *shown = text_escape(note, TEXT_TERMINAL);

		output_string(view->table.out, "::notice title=xtrace check");
		print_message(view->table.out, shown);
	}
	compared_print_omitted(view, verdict->failures.count);
	verdict_print_result(view, verdict);
	output_string(view->table.out, "\n");
}
