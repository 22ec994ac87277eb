#include "utils/gate/call_sites.h"

#include <inttypes.h>

#include "utils/base/map.h"

struct source call_sites_source(struct comparison *comparison, const struct trace *trace,
				uint32_t site)
{
	const struct call_site *place = &trace->sites.items[site];

	return (struct source){ intern_string(&comparison->strings, place->short_file),
				place->line };
}

/* An open frame. */
struct frame {
	uint32_t node;
	uint32_t site;	/* to blame for it */
	bool is_judged; /* so are the calls that it makes */
};

struct tally {
	uint32_t edge;
	uint32_t site;
	uint64_t calls;
};

typedef MAP(struct tally) tally_map;

static void add_call(tally_map *tallies, uint32_t edge, uint32_t site)
{
	const uint32_t key[] = { edge, site };
	struct tally *tally = map_at(tallies, key, sizeof(key));

	*tally = (struct tally){ edge, site, tally->calls + 1 };
}

/* A library's frames between two of the project's do not count, and nor do their lines. */
static void take_entry(tally_map *tallies, const struct comparison *comparison,
		       const struct trace *trace, struct tree *tree, struct frame *frame,
		       const struct walk_event *event)
{
	bool is_direct =
		frame[-1].is_judged || !frame[-1].site || trace->sites.items[event->site].is_own;

	frame->node = tree_child(tree, frame[-1].node, event->function);
	frame->site = is_direct ? event->site : frame[-1].site;
	frame->is_judged = trace->functions.items[event->function].is_own ||
			   comparison->sides[AFTER].coverage != COVER_OWN_CODE;

	/* A trace that is still being recorded may have grown since. */
	if (frame->node >= comparison->counted_nodes.count || !frame->site ||
	    (event->flags & WALK_NOT_A_CALL))
		return;

	const struct counted_node *node = &comparison->counted_nodes.items[frame->node];

	if (node->direct != NO_EDGE)
		add_call(tallies, node->direct, frame->site);
	if (node->other != NO_EDGE)
		add_call(tallies, node->other, frame->site);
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

	AUTO_FREE_MAP tally_map tallies = { 0 };
	AUTO(intern_free) struct intern keys = { 0 };
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		walk_for_each(event, &batch)
			if (!(event->flags & (WALK_EXIT | WALK_MARK)))
				take_entry(&tallies, comparison, trace, tree,
					   walk_frame(struct frame, &batch, event), event);
	walk_end(walk, &trace->gaps);

	/* A line may be in several functions, as a lambda's is. */
	array_for_each(tally, &tallies) {
		struct source source = call_sites_source(comparison, trace, tally->site);
		const uintptr_t key[] = { tally->edge, (uintptr_t)source.file, source.line };
		struct compared_line *line =
			array_at(&comparison->lines, intern_add(&keys, key, sizeof(key)));

		*line = (struct compared_line){ tally->edge, source, line->calls + tally->calls };
	}
	array_sort(&comparison->lines, compare_lines);
}

struct blamed_lines call_sites_of_edge(const struct comparison *comparison, uint32_t edge)
{
	struct blamed_lines lines = { 0 };
	uint64_t calls = 0;

	array_for_each(line, &comparison->lines) {
		if (line->edge == edge && lines.count < CALL_SITES_NAMED) {
			lines.sources[lines.count] = line->source;
			lines.calls[lines.count] = line->calls;
		}
		lines.count += line->edge == edge;
		calls += line->edge == edge ? line->calls : 0;
	}

	/* The lines have the calls of all tests, even of those that are not compared. */
	if (calls > comparison->edges.items[edge].amounts[AFTER].calls)
		memset(lines.calls, 0, sizeof(lines.calls));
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
		if (lines->count > 1 && lines->calls[i])
			memory_replace(&text,
				       memory_format("%s (%" PRIu64 ")", text, lines->calls[i]));
	}
	if (lines->count > CALL_SITES_NAMED)
		memory_replace(&text, memory_format("%s and %zu more", text,
						    lines->count - CALL_SITES_NAMED));
	return text;
}
