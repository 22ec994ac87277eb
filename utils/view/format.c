#include "utils/view/format.h"

#include "utils/trace/places.h"
#include "utils/view/terminal.h"

static void print_alignment(struct json *json, const struct alignment *alignment)
{
	json_open(json, "clocks", '{');
	json_number(json, "hosts", alignment->hosts);
	json_number_if(json, "error_ns", !alignment->adrift, alignment->error);
	json_open(json, "offsets", '[');
	array_for_each(offset, &alignment->offsets) {
		json_open(json, "", '{');
		json_string(json, "host", offset->host);
		json_format(json, "ahead_ns", "%lld", (long long)offset->ahead);
		json_close(json);
	}
	json_close(json);
	json_close(json);
}

void format_json_opening(struct json *json, const struct trace *trace)
{
	json_open(json, "", '{');
	json_number(json, "version", FORMAT_JSON_VERSION);
	json_bool(json, "complete", trace_is_complete(trace));
	json_open(json, "gaps", '[');
	array_for_each(gap, &trace->gaps) {
		json_open(json, "", '{');
		json_string(json, "reason", gap->reason);
		json_format(json, "pid", "%d", gap->process.id);
		json_number(json, "process", gap->process.number);
		json_bool(json, "requested", gap->requested);
		json_close(json);
	}
	json_close(json);
	if (trace->unchecked_events)
		json_number(json, "unchecked_events", trace->unchecked_events);
	if (trace->alignment.hosts > 1)
		print_alignment(json, &trace->alignment);

	struct times times = times_recorded(trace);

	times_json_clock(json, &times);
}

void format_json_name(struct json *json, const struct function *function)
{
	json_string(json, "name", function->name);
	json_string(json, "public_name", function_public_name(function));
}

void format_json_function(struct json *json, const struct trace *trace, uint32_t index)
{
	const struct function *function = &trace->functions.items[index];

	json_number(json, "id", index);
	format_json_name(json, function);
	json_word(json, "kind", function_kind_name(function->kind));
	json_string(json, "file", function->file);
	json_number(json, "line", function->line);
}

void format_json_thread(struct json *json, const struct thread *thread)
{
	json_number(json, "pid", (uint32_t)thread->identity.pid);
	json_number(json, "tid", (uint32_t)thread->identity.tid);
	json_number(json, "process", thread->of_process.number);
	json_number(json, "thread", thread->of_thread.number);
	if (thread->of_process.place) {
		json_string(json, "host", thread_host(thread));
		json_number_if(json, "rank", thread_has_rank(thread),
			       thread->process ? thread->process->rank : 0);
	}
}

void format_place(struct output *out, const struct thread *thread)
{
	if (thread->of_process.place)
		format_text(out, " (", thread->of_process.place, ")");
}

void format_json_site(struct json *json, const struct trace *trace, uint32_t site)
{
	json_string(json, "call_file", trace->sites.items[site].file);
	json_number(json, "call_line", trace->sites.items[site].line);
}

void format_note(struct table *table, const char *note)
{
	struct output *out = table->out;

	if (table->format == VIEW_MARKDOWN)
		output_format(out, "\n%s.\n", note);
	else if (table->format == VIEW_TEXT)
		terminal_note(out, note);
}

void format_times_notes(struct table *table, const struct times *times)
{
	struct times_notes notes = times_notes(times);

	for (size_t i = 0; i < notes.count; i++)
		format_note(table, notes.items[i]);
}

void format_times_legend(struct table *table, const struct times *times)
{
	if (table->has_rough)
		format_note(table, times_legend(times));
}

const char *format_branch(const struct output *out, bool is_own, bool goes_on)
{
	static const char *const lines[2][2][2] = {
		{ { "  ", "| " }, { "`-", "|-" } },
		{ { "  ", "│ " }, { "└ ", "├ " } },
	};

	return lines[out->is_utf8][is_own][goes_on];
}

char *format_location(const struct function *function)
{
	AUTO_FREE char *file = text_escape(function->file, TEXT_TERMINAL);

	return function->line ? memory_format("%s:%u", file, function->line) : memory_string(file);
}

void format_text(struct output *out, const char *before, const char *text, const char *after)
{
	output_string(out, before);
	output_escaped(out, text, TEXT_TERMINAL);
	output_string(out, after);
}

void format_name(struct output *out, const struct function *function)
{
	const char *colour = terminal_kind_colour(out, function->kind);

	format_text(out, colour, function_shown(function), *colour ? COLOUR_RESET : "");
}

void format_arguments(struct output *out, const struct value_reader *reader)
{
	array_for_each(value, &reader->values) {
		output_string(out, value > reader->values.items ? ", " : "");
		if (value->passing != VALUE_BY_POSITION)
			format_text(out, "", value->name, "=");
		output_escaped(out, value->text, TEXT_TERMINAL);
	}
}

void format_json_arguments(struct json *json, const struct value_reader *reader)
{
	if (!reader->values.count)
		return;
	json_open(json, "args", '{');
	array_for_each(value, &reader->values)
		json_pair(json, value->name, value->text);
	json_close(json);
}
