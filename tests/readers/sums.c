/*
 * Prints the statistics, the tree, the summary's paths and the gaps of xtrace.data, each in the
 * order in which they are kept.
 * The last line says how many parts were read, how many of those were merged, and how far the
 * progress had got before the end.
 * Usage: sums -c CORES -w WORDS [-g GROUP] [FILTER...]
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/readers/options.h"
#include "utils/analysis/stats.h"
#include "utils/analysis/tree.h"
#include "utils/summary/paths.h"
#include "utils/trace/join.h"
#include "utils/trace/parts.h"

static struct filter filter;
static _Atomic unsigned parts_read, parts_merged;
static uint64_t percent;

static void print_counts(const char *name, const struct counts *counts)
{
	printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, name,
	       counts->calls, counts->resumes, counts->total, counts->self, counts->tracer,
	       counts->self_tracer);
}

static void print_stats(struct trace *trace, enum stats_group group)
{
	struct waits *waits = trace->cores ? waits_load(trace) : NULL;
	struct stats stats;

	stats_collect(&stats, trace, &filter, group, waits);
	printf("all %" PRIu64 " %" PRIu64 "\n", stats.total, stats.wall);
	array_for_each(row, &stats.rows) {
		const uint64_t figures[] = { row->cpu, row->self_cpu, row->suspended,
					     row->min, row->median,   row->p99,
					     row->max, row->average };

		print_counts(row->name, &row->counts);
		for (size_t i = 0; i < COUNT_OF(figures); i++)
			printf(" %" PRIu64, figures[i]);
		printf(" %u\n", row->thread ? row->thread->identity.number : 0);
	}
	stats_free(&stats);
	if (waits)
		waits_free(waits);
}

static void print_tree(struct trace *trace)
{
	struct tree tree;

	tree_collect(&tree, trace, &filter);
	array_for_each(node, &tree.nodes) {
		print_counts(trace->functions.items[node->function].name, &node->counts);
		printf(" in %u\n", node->parent);
	}
	tree_free(&tree);
}

static void print_paths(struct trace *trace)
{
	struct paths paths;

	paths_collect(&paths, trace, &filter);
	for (uint32_t at = 1; at < paths.of_node.count; at++) {
		const struct path *path = &paths.of_node.items[at];

		print_counts("path", &paths_node(&paths, at)->counts);
		printf(" %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", path->longest,
		       path->raised, path->most_repeats, paths.idle.nodes[at].time);
	}
	paths_free(&paths);
}

static void *new_sum(const void *context)
{
	parts_read++;
	return (void *)context;
}

static void add(void *sum, const struct walk_batch *batch)
{
	(void)sum, (void)batch;
}

static void merge(void *whole, const void *sum)
{
	(void)whole, (void)sum;
	parts_merged++;
}

static size_t count_items(const void *sum)
{
	(void)sum;
	return 0;
}

static void free_sum(void *sum)
{
	(void)sum;
}

static void note_progress(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	if (done < total)
		percent = 100 * done / total;
}

static void print_parts(struct trace *trace)
{
	const struct parts_consumer consumer = { new_sum,  add,	   merge, count_items,
						 free_sum, "part", 0 };

	trace->on_progress = note_progress;
	parts_add_up(trace, &filter, &consumer, NULL);
	printf("%u %u %" PRIu64 "\n", parts_read, parts_merged, percent);
}

int main(int argc, char **argv)
{
	struct error error;
	struct trace *trace = trace_open("xtrace.data", &error);
	enum stats_group group = STATS_BY_FUNCTION;

	if (!trace)
		return 1;
	for (int letter; (letter = getopt(argc, argv, "c:w:g:" FILTER_LETTERS)) != -1;) {
		if (letter == 'c')
			trace->sharing.cores = (uint32_t)option_number();
		if (letter == 'w')
			trace->sharing.words = (uint32_t)option_number();
		while (letter == 'g' && stats_group_names[group + 1] &&
		       strcmp(stats_group_names[group], optarg) != 0)
			group++;
		take_filter_option(&filter, letter);
	}
	print_stats(trace, group);
	print_tree(trace);
	print_paths(trace);
	array_for_each(gap, &trace->gaps)
		printf("gap: %s\n", gap->reason);
	print_parts(trace);
	trace_close(trace);
	return 0;
}
