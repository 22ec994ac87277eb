#include "utils/record/tally.h"

#include "utils/format/event.h"

#define SAMPLE_EVENTS 512

/* Each new process takes new ids, so a long recording has no end of them. */
#define MAX_ENTRIES 65536

/* Ids that share an entry hold a majority vote for it. */
static void count_tiny(struct tally *tally, uint32_t id, double calls)
{
	struct tally_entry *entry = array_at(&tally->entries, id % MAX_ENTRIES);

	entry->tiny_calls += entry->id == id ? calls : -calls;
	if (entry->tiny_calls < 0)
		*entry = (struct tally_entry){ id, -entry->tiny_calls };
}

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
			count_tiny(tally, event_operand(open[depth]), weight);
		}
	}
}

void tally_free(struct tally *tally)
{
	free(tally->entries.items);
}
