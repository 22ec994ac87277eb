#include "utils/analysis/site_labels.h"

#include "utils/base/text.h"

const char *site_label(struct site_labels *labels, const struct trace *trace, uint32_t site,
		       uint32_t shown)
{
	if (!site)
		return NULL;

	const struct call_site *place = &trace->sites.items[site];
	bool is_plain = place->caller == shown && place->file == trace->functions.items[shown].file;
	char **text = array_at(&labels->texts, 2 * (size_t)site + is_plain);

	if (!*text) {
		AUTO_FREE char *file = text_escape(place->short_file, TEXT_TERMINAL);

		*text = is_plain ? memory_format("line %u", place->line)
				 : memory_format("%s:%u", file, place->line);
	}
	return *text;
}

const char *site_label_in_tree(struct site_labels *labels, const struct trace *trace,
			       const struct tree *tree, uint32_t node, bool is_upside_down)
{
	const struct tree_node *nodes = tree->nodes.items;

	return site_label(labels, trace, nodes[node].site,
			  nodes[is_upside_down ? node : nodes[node].parent].function);
}

void site_labels_free(struct site_labels *labels)
{
	array_for_each(text, &labels->texts)
		free(*text);
	free(labels->texts.items);
}
