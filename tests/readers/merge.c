/*
 * Reads parts of traces, each in a thread of its own, and prints their merged statistics and tree.
 * Usage: merge GROUP PART..., where a part is DIRECTORY:TID:FROM:TO, and a TID of 0 means all.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "utils/analysis/stats.h"
#include "utils/analysis/tree.h"
#include "utils/trace/lanes.h"

#define MAX_PARTS 64

struct part {
	pthread_t thread;
	char directory[256];
	struct trace *trace;
	struct filter filter;
	struct stats stats;
	struct tree tree;
	struct gaps gaps;
};

static struct part parts[MAX_PARTS];
static enum stats_group group;

/* Functions and rows of different traces are matched by name. */
static struct intern function_names, row_names;

static void *read_part(void *argument)
{
	struct part *part = argument;
	struct walk *walk = walk_new(part->trace, &part->filter, WALK_BY_THREAD);

	tree_init(&part->tree);
	for (struct walk_batch batch; walk_next(walk, &batch);)
		tree_add(&part->tree, &batch);
	walk_end(walk, &part->gaps);
	stats_count(&part->stats, part->trace, &part->filter, group, NULL, &part->gaps);
	return NULL;
}

/* Parts that follow each other and name the same directory share one open trace. */
static void start_part(struct part *part, const char *text)
{
	struct time_range *range = &part->filter.range;
	struct error error;
	uint32_t tid = 0;

	/* NOLINTNEXTLINE(cert-err34-c): a number that is left out stays 0. */
	sscanf(text, "%255[^:]:%u:%" SCNu64 ":%" SCNu64, part->directory, &tid, &range->from,
	       &range->to);
	range->has_to = range->to;
	if (tid)
		array_add(&part->filter.tids)->id = tid;
	if (part > parts && strcmp(part->directory, part[-1].directory) == 0)
		part->trace = part[-1].trace;
	else if ((part->trace = trace_open(part->directory, &error)))
		lanes_load(part->trace);
	if (!part->trace || pthread_create(&part->thread, NULL, read_part, part) != 0)
		exit(1);
}

static void merge_by_name(struct stats *stats, struct tree *tree, const struct part *part)
{
	number_array functions = { 0 }, rows = { 0 };

	array_for_each(function, &part->trace->functions)
		*array_add(&functions) =
			intern_add(&function_names, function->name, strlen(function->name));
	array_for_each(row, &part->stats.rows)
		*array_add(&rows) = intern_add(&row_names, row->name, strlen(row->name));
	free(tree_merge(tree, &part->tree, functions.items));
	stats_merge(stats, &part->stats, rows.items);
	free(functions.items);
	free(rows.items);
}

static void print_counts(const struct counts *counts)
{
	printf("\t%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, counts->calls, counts->resumes,
	       counts->total, counts->self);
}

static void print(const struct stats *stats, const struct tree *tree, bool by_name)
{
	printf("all\t\t%" PRIu64 " %" PRIu64 "\n", stats->total, stats->wall);
	array_for_each(row, &stats->rows) {
		printf("row\t%s", row->name);
		print_counts(&row->counts);
		printf(" %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
		       row->suspended, row->min, row->median, row->p99, row->max, row->average);
	}
	array_for_each(node, &tree->nodes) {
		printf("node\t");
		for (const struct tree_node *at = node; at != tree->nodes.items;
		     at = &tree->nodes.items[at->parent])
			printf("%s;", by_name ? function_names.keys.items[at->function].bytes
					      : parts[0].trace->functions.items[at->function].name);
		print_counts(&node->counts);
		printf("\n");
	}
}

int main(int argc, char **argv)
{
	struct stats stats = { .first = UINT64_MAX };
	struct tree tree;
	int count = argc - 2;
	bool by_name = false;

	if (count < 1 || count > MAX_PARTS)
		return 2;
	while (stats_group_names[group + 1] && strcmp(stats_group_names[group], argv[1]) != 0)
		group++;
	for (int i = 0; i < count; i++) {
		start_part(&parts[i], argv[2 + i]);
		by_name |= parts[i].trace != parts[0].trace;
	}
	tree_init(&tree);
	for (struct part *part = parts; part < parts + count; part++) {
		pthread_join(part->thread, NULL);
		if (by_name) {
			merge_by_name(&stats, &tree, part);
		} else if (part > parts) {
			stats_merge(&parts[0].stats, &part->stats, NULL);
			free(tree_merge(&parts[0].tree, &part->tree, NULL));
		}
		printf("gaps\t%td\t%zu %zu\n", part - parts, part->gaps.count,
		       part->trace->gaps.count);
	}
	stats_finish(by_name ? &stats : &parts[0].stats);
	print(by_name ? &stats : &parts[0].stats, by_name ? &tree : &parts[0].tree, by_name);
	return 0;
}
