#include "utils/record/tally.h"

#include "utils/format/event.h"

#define SAMPLE_EVENTS 512

void tally_add(struct tally *tally, const uint64_t *events, size_t count)
{
	size_t sampled = count < SAMPLE_EVENTS ? count : SAMPLE_EVENTS, depth = 0;
	uint64_t open[SAMPLE_EVENTS];

	for (size_t i = 0; i < sampled; i++) {
		double weight = (double)count / (double)sampled;

		if (event_opens(events[i])) {
			open[depth++] = events[i];
			tally->calls += weight;
		} else if (event_closes(events[i]) && depth &&
			   event_clock(events[i]) - event_clock(open[--depth]) < tally->tiny) {
			while (tally->tiny_calls.count <= event_operand(open[depth]))
				array_add(&tally->tiny_calls);
			tally->tiny_calls.items[event_operand(open[depth])] += weight;
		}
	}
}

void tally_free(struct tally *tally)
{
	free(tally->tiny_calls.items);
}
