#include "utils/view/patches.h"

#include <inttypes.h>

#define NAMES_PER_REASON 3

static void print_reason(struct output *out, const struct refusal *first, size_t count)
{
	output_format(out, "    %zu: ", count);
	output_escaped(out, first->reason, TEXT_TERMINAL);
	for (size_t i = 0; i < count && i < NAMES_PER_REASON; i++) {
		output_string(out, i ? ", " : " (");
		output_escaped(out, first[i].name, TEXT_TERMINAL);
	}
	output_string(out, count > NAMES_PER_REASON ? ", ...)\n" : ")\n");
}

void patches_print_text(struct output *out, const struct trace *trace)
{
	output_string(out, trace->patchings.count ? "\npatches\n" : "");
	array_for_each(patching, &trace->patchings) {
		const struct refusal *list = patching->refusals.items;

		output_string(out, "  ");
		output_escaped(out, patching->path, TEXT_TERMINAL);
		output_format(out, "  %" PRIu64 " patched, %zu refused\n", patching->patched,
			      patching->refusals.count);
		for (size_t first = 0, end = 1; end <= patching->refusals.count; end++) {
			if (end == patching->refusals.count ||
			    strcmp(list[end].reason, list[first].reason) != 0) {
				print_reason(out, &list[first], end - first);
				first = end;
			}
		}
	}
}

void patches_print_json(struct json *json, const struct trace *trace)
{
	json_open(json, JSON_LINE "patches", '[');
	array_for_each(patching, &trace->patchings) {
		json_open(json, JSON_ROW, '{');
		json_string(json, "path", patching->path);
		json_number(json, "patched", patching->patched);
		json_open(json, "refused", '[');
		array_for_each(refusal, &patching->refusals) {
			json_open(json, "", '{');
			json_string(json, "name", refusal->name);
			json_string(json, "reason", refusal->reason);
			json_close(json);
		}
		json_close(json);
		json_close(json);
	}
	json_close(json);
}
