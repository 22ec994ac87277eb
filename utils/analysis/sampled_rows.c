#include "utils/analysis/sampled_rows.h"

#include <sys/param.h>

#include "utils/analysis/sampled.h"

/* The CPU time of the samples in a node or beneath it. */
struct node_cpu {
	uint64_t all;
	uint64_t beside; /* in other threads than the host's */
};

struct adder {
	struct stats_row *rows;
	const struct trace *trace;
	const uint32_t *places;
	bool has_waits;
	struct tree tree;
	struct grafted *grafted;
};

static struct stats_row *row_at(const struct adder *adder, size_t index)
{
	struct stats_row *row = &adder->rows[adder->places[index]];

	row->is_sampled |= !row->is_seen;
	row->is_seen = true;
	return row;
}

/* `from` is the host's row, or NULL. With --waits, that has its own thread's CPU time already. */
static void move_self(const struct adder *adder, struct stats_row *from, struct stats_row *to,
		      size_t index)
{
	const struct sample *sample = &adder->trace->sampled->samples.items[index];
	uint64_t time = adder->grafted[index].time;

	if (from) {
		time = MIN(time, from->self);
		from->self -= time;
	}
	to->self += time;
	if (from && adder->has_waits && !sample->is_beside) {
		if (from == to)
			return;
		from->self_cpu -= MIN(from->self_cpu, sample->cpu);
	}
	to->sampled_self_cpu += sample->cpu;
}

static struct node_cpu *add_selves(const struct adder *adder)
{
	const struct sampled *sampled = adder->trace->sampled;
	const struct tree_node *nodes = adder->tree.nodes.items;
	struct node_cpu *cpus = memory_zeroed(adder->tree.nodes.count, sizeof(*cpus));

	for (size_t i = 0; i < sampled->samples.count; i++) {
		const struct sample *sample = &sampled->samples.items[i];
		uint32_t anchor = adder->grafted[i].anchor, node = adder->grafted[i].node;

		if (!node)
			continue;
		move_self(adder, anchor ? row_at(adder, nodes[anchor].function) : NULL,
			  row_at(adder, nodes[node].function), i);
		cpus[node].all += sample->cpu;
		cpus[node].beside += sample->is_beside ? sample->cpu : 0;
	}
	for (size_t i = adder->tree.nodes.count; i-- > 1;) {
		cpus[nodes[i].parent].all += cpus[i].all;
		cpus[nodes[i].parent].beside += cpus[i].beside;
	}
	return cpus;
}

/* A frame inside another of the same row adds nothing to its totals. */
static void add_by_function(const struct adder *adder)
{
	const struct tree_node *nodes = adder->tree.nodes.items;
	AUTO_FREE struct node_cpu *cpus = add_selves(adder);
	uint32_t last = TREE_ROOT;

	tree_for_each(at, depth, &adder->tree) {
		struct stats_row *row = row_at(adder, nodes[at].function);
		bool is_sampled =
			function_is_sampled(&adder->trace->functions.items[nodes[at].function]);

		for (; last != nodes[at].parent; last = nodes[last].parent)
			row_at(adder, nodes[last].function)->open--;
		last = at;
		if (row->open++)
			continue;
		row->total += is_sampled ? nodes[at].total : 0;
		row->sampled_cpu +=
			is_sampled || !adder->has_waits ? cpus[at].all : cpus[at].beside;
	}
}

/* A pool's thread is to its host what a callee is to its caller. */
static void add_by_thread(const struct adder *adder)
{
	const struct trace *trace = adder->trace;

	for (size_t i = 0; i < trace->sampled->samples.count; i++) {
		const struct sample *sample = &trace->sampled->samples.items[i];

		if (!adder->grafted[i].node)
			continue;

		struct stats_row *own = row_at(adder, trace->threads.count + sample->thread);
		struct stats_row *host =
			adder->grafted[i].anchor ? row_at(adder, sample->host) : NULL;
		uint64_t before = own->self;

		if (!own->thread)
			own->thread = &trace->sampled->threads.items[sample->thread].thread;
		move_self(adder, host, own, i);
		own->total += own->self - before;
		if (!host || sample->is_beside || !adder->has_waits)
			own->sampled_cpu += sample->cpu;
		if (host && host != own)
			host->sampled_cpu += sample->cpu;
	}
}

void sampled_rows_add(struct stats *stats, struct trace *trace, const struct filter *filter,
		      const uint32_t *places, bool has_waits)
{
	struct adder adder = { stats->rows.items, trace, places, .has_waits = has_waits };

	tree_collect_traced(&adder.tree, trace, filter);
	adder.grafted = sampled_graft(&adder.tree, trace, filter, false);
	(stats_are_by_thread(stats->group) ? add_by_thread : add_by_function)(&adder);
	stats->has_cpu = true;
	tree_free(&adder.tree);
	free(adder.grafted);
}
