/*
 * Prints the events of a walk through xtrace.data, with the tracer's stretches.
 * Usage: events [-p] [FILTER...]
 * With -p the walk keeps payments, which closes the cursor's fast paths.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/readers/options.h"
#include "utils/trace/join.h"
#include "utils/trace/walk.h"

static struct filter filter;

static void print(const struct trace *trace, const struct walk_event *event)
{
	if (!(event->flags & (WALK_EXIT | WALK_TRACER)))
		return;
	printf("%s %u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
	       event->flags & WALK_TRACER ? "<tracer>"
					  : trace->functions.items[event->function].name,
	       event->depth, event->time, event->duration, event->self, event->tracer,
	       event->self_tracer);
}

int main(int argc, char **argv)
{
	bool keeps_payments = false;
	struct error error;
	struct trace *trace = trace_open("xtrace.data", &error);

	if (!trace)
		return 1;
	for (int letter; (letter = getopt(argc, argv, "p" FILTER_LETTERS)) != -1;) {
		keeps_payments |= letter == 'p';
		take_filter_option(&filter, letter);
	}

	struct walk *walk = walk_new(trace, &filter, WALK_BY_THREAD);

	walk_keep_tracer(walk, 0);
	if (keeps_payments)
		walk_keep_payments(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);)
		walk_for_each(event, &batch)
			print(trace, event);
	walk_end(walk, &trace->gaps);
	trace_close(trace);
	return 0;
}
