#include "utils/summary/summary.h"

#include "utils/analysis/heap_notes.h"
#include "utils/analysis/sampled.h"

static const char *const finding_kinds[FINDING_KINDS] = {
	[FINDING_REPEATED] = "n+1",	     [FINDING_BLOCKED] = "blocked-loop",
	[FINDING_OUTLIER] = "outlier",	     [FINDING_EXCEPTIONS] = "exceptions",
	[FINDING_GC] = "garbage-collection", [FINDING_IMPORTS] = "imports",
	[FINDING_STRAGGLER] = "straggler",   [FINDING_LEAK] = "leak",
};

static const char *const row_kinds[] = {
	[SUMMARY_FRAME] = "frame", [SUMMARY_LIBRARY] = "library", [SUMMARY_IMPORT] = "import",
	[SUMMARY_REST] = "rest",   [SUMMARY_SAMPLED] = "sampled",
};

static void write_name(struct json *json, const char *key, const struct trace *trace,
		       uint32_t index)
{
	json_string(json, key,
		    index == SUMMARY_NO_FUNCTION ? NULL : trace->functions.items[index].name);
}

/* The members that say which function it is. */
static void write_function(struct json *json, const struct trace *trace, uint32_t index)
{
	const struct function *function =
		index == SUMMARY_NO_FUNCTION ? NULL : &trace->functions.items[index];

	json_number_if(json, "id", function, index);
	write_name(json, "name", trace, index);
	json_string(json, "public_name", function ? function_public_name(function) : NULL);
	json_string(json, "file", function ? function->file : NULL);
	json_number(json, "line", function ? function->line : 0);
	json_bool(json, "own", function && function->is_own);
}

static void write_site(struct json *json, const char *file_key, const char *line_key,
		       const struct trace *trace, uint32_t site)
{
	json_string(json, file_key, site ? trace->sites.items[site].file : NULL);
	json_number_if(json, line_key, site, site ? trace->sites.items[site].line : 0);
}

static void write_finding(struct json *json, const struct trace *trace,
			  const struct finding *finding)
{
	AUTO_FREE char *text = memory_string(finding->text);
	AUTO_FREE byte_array words = { 0 };
	char *end = text;

	for (const char *c = text; *c; c++)
		if (*c != FINDING_QUOTE)
			*end++ = *c;
	*end = '\0';
	array_for_each(word, &finding->command)
		array_append(&words, *word, strlen(*word) + 1);

	AUTO_FREE char *command = text_join_words((const char *)words.items, words.count);

	json_open(json, JSON_ROW, '{');
	json_word(json, "kind", finding_kinds[finding->kind]);
	json_string(json, "title", summary_finding_titles[finding->kind]);
	json_string(json, "text", text);
	json_string(json, "command", command);
	write_function(json, trace, finding->function);
	write_site(json, "call_file", "call_line", trace, finding->site);
	write_site(json, "trip_file", "trip_line", trace, finding->trip_site);
	write_name(json, "cause", trace, finding->cause);
	json_number(json, "count", finding->count);
	json_number(json, "time_ns", finding->time);
	if (finding->kind == FINDING_LEAK)
		json_number(json, "retained_bytes", finding->bytes);
	if (finding->process) {
		json_string(json, "host", finding->process->host);
		json_number(json, "rank", finding->process->rank);
	}
	json_close(json);
}

static void write_row(struct json *json, const struct trace *trace, const struct summary_row *row)
{
	size_t libraries = 0;

	while (libraries < SUMMARY_LIBRARIES && row->libraries[libraries])
		libraries++;
	json_open(json, JSON_ROW, '{');
	json_number(json, "depth", row->depth);
	json_word(json, "kind", row_kinds[row->kind]);
	write_function(json, trace, row->function);
	json_number_if(json, "calls", row->kind != SUMMARY_SAMPLED, row->calls);
	json_number(json, "total_ns", row->spent.time);
	json_number(json, "others", row->others);
	json_strings(json, "libraries", row->libraries, libraries);
	write_name(json, "ends_in", trace, row->end);
	json_number(json, "end_calls", row->end_calls);
	json_close(json);
}

static void write_functions(struct json *json, const struct summary *summary, bool are_idle)
{
	json_open(json, are_idle ? JSON_LINE "idle" : JSON_LINE "functions", '[');
	array_for_each(item, are_idle ? &summary->waits : &summary->functions) {
		json_open(json, JSON_ROW, '{');
		write_function(json, summary->trace, item->function);
		if (are_idle)
			write_name(json, "waiter", summary->trace, item->waiter);
		json_number_if(
			json, "calls",
			!function_is_sampled(&summary->trace->functions.items[item->function]),
			item->calls);
		json_number(json, are_idle ? "idle_ns" : "self_ns", item->spent.time);
		json_close(json);
	}
	json_close(json);
}

static void write_pools(struct json *json, const struct summary *summary)
{
	json_open(json, JSON_LINE "pools", '[');
	array_for_each(pool, &summary->pools) {
		json_open(json, JSON_ROW, '{');
		write_name(json, "name", summary->trace, pool->function);
		json_number(json, "threads", pool->threads);
		json_number(json, "cpu_ns", pool->cpu);
		write_name(json, "charged_to", summary->trace, pool->host);
		json_bool(json, "spinning", pool->is_spinning);
		json_close(json);
	}
	json_close(json);
}

static void write_memory(struct json *json, const struct summary *summary)
{
	heap_json(json, summary->trace);
	json_open(json, JSON_LINE "holders", '[');
	array_for_each(holder, &summary->holders) {
		json_open(json, JSON_ROW, '{');
		write_function(json, summary->trace, holder->function);
		json_number(json, "allocated_bytes", holder->bytes.allocated);
		json_number(json, "retained_bytes", holder->bytes.retained);
		json_number(json, "peak_bytes", holder->bytes.at_peak);
		json_close(json);
	}
	json_close(json);
}

void summary_json(struct json *json, const struct summary *summary)
{
	times_json(json, &summary->times);
	json_string(json, JSON_LINE "command", summary->trace->command);
	json_number(json, JSON_LINE "wall_ns", summary->wall);
	json_number(json, "busy_ns", summary->busy.time);
	json_number(json, "idle_ns", summary->idle.time);
	json_number(json, "calls", summary->calls);
	json_number(json, "processes", summary->processes);
	json_number(json, "threads", summary->threads);
	json_bool(json, "awaits", summary->has_awaits);
	json_number(json, "suspended_task_count", summary->suspensions.waiting_count);
	json_string(json, "adopted", summary->adopted);
	json_open(json, JSON_LINE "findings", '[');
	array_for_each(finding, &summary->findings)
		write_finding(json, summary->trace, finding);
	json_close(json);
	json_open(json, JSON_LINE "tree", '[');
	array_for_each(row, &summary->rows)
		write_row(json, summary->trace, row);
	json_close(json);
	write_functions(json, summary, true);
	write_functions(json, summary, false);
	if (summary->trace->sampled)
		write_pools(json, summary);
	if (summary->trace->heap)
		write_memory(json, summary);
}
