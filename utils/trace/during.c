#include "utils/trace/during.h"

#include <sys/param.h>

#include "utils/format/event.h"
#include "utils/trace/stream.h"

struct search {
	uint32_t region; /* an index in trace->functions */
	uint64_t first;	 /* nanoseconds */
	uint64_t last;
};

uint32_t during_find_region(const struct trace *trace, const char *name)
{
	array_for_each(function, &trace->functions)
		if (function->kind == FUNCTION_KIND_REGION && strcmp(function->qualname, name) == 0)
			return (uint32_t)(function - trace->functions.items);
	return FUNCTION_UNKNOWN;
}

/* Returns whether the thread entered the region. A forked child that inherits it does not. */
static bool search_thread(struct search *search, struct stream *stream)
{
	uint64_t depth = 0; /* from the outermost of its frames inwards */
	bool found = false;

	while (stream_advance(stream) != STREAM_END) {
		for (; stream->next < stream->end; stream->next++) {
			uint64_t event = *stream->next, ticks = event_ticks(event, stream->epoch);

			if (event_kind(event) == EVENT_EPOCH) {
				stream->epoch = event_clock(event);
			} else if (depth && event_opens(event)) {
				depth++;
			} else if (depth && event_closes(event)) {
				depth--;
				search->last =
					MAX(search->last, recording_time(stream->recording, ticks));
			} else if (event_kind(event) < EVENT_INHERIT &&
				   recording_function(stream->recording, event_operand(event)) ==
					   search->region) {
				search->first = MIN(search->first,
						    recording_time(stream->recording, ticks));
				depth = found = true;
			}
		}
	}
	if (depth)
		search->last = UINT64_MAX;
	return found;
}

struct during during_find(const struct trace *trace, const char *name, struct gaps *gaps)
{
	struct search search = { during_find_region(trace, name), UINT64_MAX, 0 };
	uint64_t earliest = trace->functions.items[search.region].named;
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = gaps };
	bool *chosen = memory_zeroed(trace->processes.count, sizeof(*chosen));

	array_for_each(thread, &trace->threads) {
		AUTO(stream_close) struct stream stream = stream_open(&pool, thread);

		if (search.region == FUNCTION_UNKNOWN || !thread->process ||
		    thread->last < earliest)
			continue;
		stream_skip(&stream, stream_find_chunk(thread, earliest));
		if (search_thread(&search, &stream))
			chosen[thread->process - trace->processes.items] = true;
	}

	/* A parent comes before its children. */
	array_for_each(process, &trace->processes) {
		uint64_t start = recording_time(process->recording, process->start);

		if (process->parent && chosen[process->parent - trace->processes.items] &&
		    start >= search.first && start <= search.last)
			chosen[process - trace->processes.items] = true;
	}
	return (struct during){ search.first, search.last, chosen };
}
