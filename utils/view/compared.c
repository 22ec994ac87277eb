#include "utils/view/compared.h"

/* So many rows fit a few screens, and a comment on a pull request. */
#define DEFAULT_TOP 20

#define PATH_CUT "..."

const char *const compared_format_names[] = { "text", "json", "markdown", NULL };
const enum view_format compared_formats[] = { VIEW_TEXT, VIEW_JSON, VIEW_MARKDOWN };

struct compared_view compared_view_new(struct output *out, int choice,
				       const struct comparison *comparison, uint64_t top)
{
	return (struct compared_view){ table_new(out, compared_formats[choice]), comparison, top };
}

size_t compared_row_count(struct compared_view *view, size_t count)
{
	size_t top = view->top ? view->top : view->table.format == VIEW_JSON ? count : DEFAULT_TOP;

	return count < top ? count : top;
}

void compared_print_omitted(struct compared_view *view, size_t count)
{
	size_t omitted = count - compared_row_count(view, count);

	if (omitted && view->table.format != VIEW_JSON)
		output_format(view->table.out, "%s... and %zu more; --top shows them\n",
			      view->table.format == VIEW_MARKDOWN ? "\n" : "", omitted);
}

void compared_print_text(struct compared_view *view, const char *before, const char *text,
			 const char *after)
{
	output_string(view->table.out, before);
	output_escaped(view->table.out, text, table_medium(&view->table));
	output_string(view->table.out, after);
}

void compared_print_path(struct compared_view *view, const struct call_path *path)
{
	const char *names[COUNT_OF(path->functions) + 1] = { PATH_CUT };
	const char *arrow = view->table.format == VIEW_MARKDOWN ? " → " : " > ";
	size_t count = path->is_cut;

	for (uint32_t i = 0; i < path->count; i++)
		names[count++] = view->comparison->functions.items[path->functions[i]].name;
	if (view->table.format == VIEW_JSON)
		json_strings(&view->table.json, "path", names, count);
	for (size_t i = 0; view->table.format != VIEW_JSON && i < count; i++)
		compared_print_text(view, i ? arrow : "", names[i], "");
}

void compared_print_note(struct compared_view *view, const char *note)
{
	if (view->table.format == VIEW_MARKDOWN)
		compared_print_text(view, "\nNote: ", note, "\n");
}

void compared_json_opening(struct compared_view *view)
{
	const struct comparison *comparison = view->comparison;
	const struct times *before = &comparison->sides[BEFORE].times;
	const struct times *after = &comparison->sides[AFTER].times;
	struct json *json = &view->table.json;

	format_json_opening(json, &(struct trace){ .gaps = { .items = comparison->gaps.items,
							     .count = comparison->gaps.count } });
	json_word(json, "times", times_name(after->is_net));
	if (!before->sampling.period && !after->sampling.period)
		return;
	json_bool(json, "estimated", times_are_estimated(before) || times_are_estimated(after));
	json_open(json, "sampling", '{');
	times_json_sampling(json, "before", before);
	times_json_sampling(json, "after", after);
	json_close(json);
}

void compared_json_function(struct compared_view *view, bool is_caller, uint32_t function,
			    struct source source)
{
	struct json *json = &view->table.json;

	json_string(json, is_caller ? "caller" : "function",
		    function == NO_FUNCTION ? NULL
					    : view->comparison->functions.items[function].name);
	json_string(json, is_caller ? "caller_file" : "file", source.file);
	json_number_if(json, is_caller ? "caller_line" : "line", source.file != NULL, source.line);
}
