#include "utils/view/patches.h"

#include <inttypes.h>

#define NAMES_PER_REASON 3

struct refusal {
	const char *reason;
	const char *name;
};

struct refusals {
	char *storage;
	ARRAY(struct refusal) list; /* by reason */
};

static int compare_refusals(const void *left, const void *right)
{
	const struct refusal *a = left, *b = right;
	int order = strcmp(a->reason, b->reason);

	return order ? order : strcmp(a->name, b->name);
}

static struct refusals split(const struct patching *patching)
{
	struct refusals refusals = { .storage = memory_string(patching->refusals) };

	for (char *rest = refusals.storage, *line; (line = strsep(&rest, "\n"));) {
		const char *reason = strsep(&line, "\t");

		if (line)
			*array_add(&refusals.list) = (struct refusal){ reason, line };
	}
	array_sort(&refusals.list, compare_refusals);
	return refusals;
}

static void free_refusals(struct refusals *refusals)
{
	free(refusals->list.items);
	free(refusals->storage);
}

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
		struct refusals refusals = split(patching);
		const struct refusal *list = refusals.list.items;

		output_string(out, "  ");
		output_escaped(out, patching->path, TEXT_TERMINAL);
		output_format(out, "  %" PRIu64 " patched, %zu refused\n", patching->patched,
			      refusals.list.count);
		for (size_t first = 0, end = 1; end <= refusals.list.count; end++) {
			if (end == refusals.list.count ||
			    strcmp(list[end].reason, list[first].reason) != 0) {
				print_reason(out, &list[first], end - first);
				first = end;
			}
		}
		free_refusals(&refusals);
	}
}

void patches_print_json(struct output *out, const struct trace *trace)
{
	output_string(out, ",\n \"patches\": [");
	array_for_each(patching, &trace->patchings) {
		struct refusals refusals = split(patching);

		format_json_string(out, patching == trace->patchings.items ? "\n  {" : ",\n  {",
				   "path", patching->path);
		output_format(out, ", \"patched\": %" PRIu64 ", \"refused\": [", patching->patched);
		array_for_each(refusal, &refusals.list) {
			format_json_string(out, refusal == refusals.list.items ? "{" : ", {",
					   "name", refusal->name);
			format_json_string(out, ", ", "reason", refusal->reason);
			output_string(out, "}");
		}
		output_string(out, "]}");
		free_refusals(&refusals);
	}
	output_string(out, "]");
}
