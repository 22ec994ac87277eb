/* Folded stacks, as flamegraph.pl reads them: a line for each call path, with its self time. */
#include "utils/analysis/labels.h"
#include "utils/export/export.h"

/*
 * The format has no escapes. A semicolon would start a frame, and a number at the end of the last
 * would be taken for the first count of a comparison.
 */
static void make_safe(char **label)
{
	size_t end = strlen(*label);

	for (char *at = *label; (at = strchr(at, ';'));)
		*at = ':';
	while (end && strchr("0123456789.", (*label)[end - 1]))
		end--;
	if (end && (*label)[end - 1] == ' ')
		(*label)[end - 1] = '_';
}

static void write_folded(struct export_job *job, struct tree *tree)
{
	char **labels = labels_new_marked(job->trace, LABEL_LOCATED);
	AUTO_FREE ARRAY(char) path = { 0 };
	AUTO_FREE ARRAY(size_t) lengths = { 0 }; /* of the path, by depth */
	uint32_t depth = 0;

	export_limit_depth(job, tree);
	for (char **label = labels; *label; label++)
		make_safe(label);

	/* The format has no comments, so a note is a path that takes no time. */
	for (size_t i = 0; i < job->notes.count; i++)
		output_format(job->out, "[%s] 0\n", job->notes.items[i]);
	array_add(&lengths);
	for (uint32_t at = TREE_ROOT;
	     !job->out->error && (at = tree_next(tree, at, TREE_ROOT, &depth)) != TREE_ROOT;) {
		const struct tree_node *node = &tree->nodes.items[at];

		path.count = lengths.items[depth - 1];
		array_append(&path, ";", depth > 1);
		array_append(&path, labels[node->function], strlen(labels[node->function]));
		array_reserve(&lengths, depth + 1)[depth] = path.count;
		if (!node->self)
			continue;
		output_bytes(job->out, path.items, path.count);
		output_string(job->out, " ");
		output_number(job->out, node->self);
		output_string(job->out, "\n");
		export_count(job, node->total);
	}
	labels_free(labels);
}

const struct export_format folded_format = {
	.shape = EXPORT_TREE,
	.file_names = "*.folded|*.collapsed",
	.write_tree = write_folded,
	.viewer = "a viewer of folded stacks",
	.most_bytes = 256000000,
};
