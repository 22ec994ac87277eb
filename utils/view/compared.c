#include "utils/view/compared.h"

#include <inttypes.h>

#include "utils/view/format.h"

/* So many rows fit a few screens, and a comment on a pull request. */
#define DEFAULT_TOP 20

#define PATH_CUT "..."

const char *const compared_format_names[] = { "text", "json", "markdown", NULL };

size_t compared_row_count(const struct compared_view *view, size_t count)
{
	size_t top = view->top ? view->top : view->format == COMPARED_JSON ? count : DEFAULT_TOP;

	return count < top ? count : top;
}

void compared_print_omitted(const struct compared_view *view, size_t count)
{
	size_t omitted = count - compared_row_count(view, count);

	if (omitted)
		output_format(view->out, "%s... and %zu more; --top shows them\n",
			      view->format == COMPARED_MARKDOWN ? "\n" : "", omitted);
}

void compared_print_text(const struct compared_view *view, const char *text)
{
	static const enum text_medium media[] = { TEXT_TERMINAL, TEXT_JSON, TEXT_MARKDOWN };

	output_escaped(view->out, text, media[view->format]);
}

void compared_print_path(const struct compared_view *view, const struct call_path *path)
{
	static const char *const separators[] = { " > ", ", ", " → " };
	bool is_json = view->format == COMPARED_JSON;

	output_string(view->out, is_json ? ", \"path\": [" : "");
	if (path->is_cut)
		compared_print_text(view, PATH_CUT);
	for (uint32_t i = 0; i < path->count; i++) {
		output_string(view->out, i || path->is_cut ? separators[view->format] : "");
		compared_print_text(view,
				    view->comparison->functions.items[path->functions[i]].name);
	}
	output_string(view->out, is_json ? "]" : "");
}

void compared_print_note(const struct compared_view *view, const char *note)
{
	if (view->format != COMPARED_MARKDOWN)
		return;
	output_string(view->out, "\nNote: ");
	compared_print_text(view, note);
	output_string(view->out, "\n");
}

void compared_json_opening(const struct compared_view *view)
{
	const struct comparison *comparison = view->comparison;

	format_json_opening(view->out,
			    &(struct trace){ .gaps = { .items = comparison->gaps.items,
						       .count = comparison->gaps.count } });
}

void compared_json_number(const struct compared_view *view, const char *key, bool is_known,
			  int64_t number)
{
	if (is_known)
		output_format(view->out, ", \"%s\": %" PRId64, key, number);
	else
		output_format(view->out, ", \"%s\": null", key);
}

void compared_json_function(const struct compared_view *view, const char *key, const char *prefix,
			    uint32_t function, struct source source)
{
	char *file = memory_format("%sfile", prefix), *line = memory_format("%sline", prefix);

	format_json_string(
		view->out, ", ", key,
		function == NO_FUNCTION ? NULL : view->comparison->functions.items[function].name);
	format_json_string(view->out, ", ", file, source.file);
	compared_json_number(view, line, source.file != NULL, source.line);
	free(file);
	free(line);
}
