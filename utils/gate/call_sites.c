#include "utils/gate/call_sites.h"

#include <inttypes.h>

struct source call_sites_source(struct comparison *comparison, const struct trace *trace,
				uint32_t site)
{
	const struct call_site *place = &trace->sites.items[site];

	return (struct source){ intern_string(&comparison->strings, place->short_file),
				place->line };
}

/* A library's frames between two of the project's do not count, and nor do their lines. */
static uint32_t site_to_blame(const struct comparison *comparison, const struct trace *trace,
			      const struct tree *sited, const uint32_t *places, uint32_t node)
{
	const struct tree_node *nodes = sited->nodes.items;

	for (uint32_t at = node; at != TREE_ROOT; at = nodes[at].parent)
		if (trace->sites.items[nodes[at].site].is_own ||
		    comparison->node_edges.items[places[nodes[at].parent]] != NO_EDGE)
			return nodes[at].site ? nodes[at].site : nodes[node].site;
	return nodes[node].site;
}

static int compare_lines(const void *left, const void *right)
{
	const struct compared_line *a = left, *b = right;
	int order = ORDER(b->calls, a->calls);

	order = order ? order : strcmp(a->source.file, b->source.file);
	return order ? order : ORDER(a->source.line, b->source.line);
}

void call_sites_collect(struct comparison *comparison, struct trace *trace,
			const struct filter *filter, struct tree *tree)
{
	comparison->lines.count = 0;
	if (!trace->sites.count)
		return;

	AUTO(tree_free) struct tree sited = { 0 };
	AUTO(intern_free) struct intern keys = { 0 };

	tree_collect_by_site(&sited, trace, filter);

	AUTO_FREE uint32_t *places = memory_zeroed(sited.nodes.count, sizeof(*places));

	for (uint32_t i = 1; i < sited.nodes.count; i++) {
		const struct tree_node *node = &sited.nodes.items[i];

		places[i] = tree_child(tree, places[node->parent], node->function);

		/* A trace that is still being recorded may have grown since. */
		if (places[i] >= comparison->node_edges.count)
			break;

		uint32_t edge = comparison->node_edges.items[places[i]];
		uint32_t site = edge == NO_EDGE || !node->calls
					? 0
					: site_to_blame(comparison, trace, &sited, places, i);

		if (!site)
			continue;

		struct source source = call_sites_source(comparison, trace, site);
		const uintptr_t key[] = { edge, (uintptr_t)source.file, source.line };
		struct compared_line *line =
			array_at(&comparison->lines, intern_add(&keys, key, sizeof(key)));

		*line = (struct compared_line){ edge, source, line->calls + node->calls };
	}
	array_sort(&comparison->lines, compare_lines);
}

struct blamed_lines call_sites_of_edge(const struct comparison *comparison, uint32_t edge)
{
	struct blamed_lines lines = { 0 };

	array_for_each(line, &comparison->lines) {
		if (line->edge == edge && lines.count < CALL_SITES_NAMED) {
			lines.sources[lines.count] = line->source;
			lines.calls[lines.count] = line->calls;
		}
		lines.count += line->edge == edge;
	}
	return lines;
}

char *call_sites_describe(const struct blamed_lines *lines)
{
	char *text = memory_string("");

	for (size_t i = 0; i < lines->count && i < CALL_SITES_NAMED; i++) {
		const char *before = !i ? " at " : i + 1 < lines->count ? ", " : " and ";

		memory_replace(&text,
			       memory_format("%s%s%s:%u", text, before, lines->sources[i].file,
					     lines->sources[i].line));
		if (lines->count > 1)
			memory_replace(&text,
				       memory_format("%s (%" PRIu64 ")", text, lines->calls[i]));
	}
	if (lines->count > CALL_SITES_NAMED)
		memory_replace(&text, memory_format("%s and %zu more", text,
						    lines->count - CALL_SITES_NAMED));
	return text;
}
