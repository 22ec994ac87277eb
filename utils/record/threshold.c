#include "utils/record/threshold.h"

#include "utils/record/unstored.h"

/*
 * Replaces a call, from its entry up to `end`, with what it cost, and returns the new end. Nearly
 * always there is room, since the exit has not been kept, and only a line adds to two amounts.
 */
static uint64_t *drop(struct threshold *threshold, uint32_t process, const uint64_t *first,
		      uint64_t *entry, const uint64_t *end, uint64_t exit)
{
	enum cost cost = catalog_cost(threshold->catalog, process, *entry);
	uint64_t *at = entry;
	struct unstored unstored;

	unstored.kinds = 0;
	if (event_kind(*entry) != EVENT_INHERIT)
		unstored_add(&unstored, cost, 1);
	if (event_kind(exit) == EVENT_RAISE && cost_is_of_python(cost))
		unstored_add(&unstored, COST_RAISE, 1);
	while (at > first && event_kind(at[-1]) == EVENT_OVERHEAD)
		at--;
	for (const uint64_t *word = at; word < end; word++)
		unstored_add_word(&unstored, *word);
	return unstored_write(&unstored, at, end + 1, exit);
}

size_t threshold_apply(struct threshold *threshold, uint32_t process, uint64_t *events,
		       size_t count)
{
	AUTO_FREE uint64_t **entries = memory_resize(NULL, count, sizeof(*entries));
	uint64_t *kept = events;
	size_t depth = 0;
	bool is_of_frame = false; /* the latest note */

	for (size_t i = 0; i < count; i++) {
		uint64_t event = events[i];

		if (event_kind(event) == EVENT_NOTE)
			is_of_frame = note_is_link(event_note_type(event)) ||
				      note_is_of_frame(event_note_type(event));
		if (event_opens(event)) {
			entries[depth++] = kept;
		} else if (event_kind(event) == EVENT_TASK || event_kind(event) == EVENT_OVERHEAD ||
			   line_is_hit(event) ||
			   (is_of_frame &&
			    (event_kind(event) == EVENT_NOTE || event_kind(event) == EVENT_DATA))) {
			/* It stays or goes with its frame. */
		} else if (!event_closes(event) || event_kind(event) == EVENT_ABANDON) {
			/* The calls that are open now must stay, for this event's sake. */
			depth = 0;
		} else if (depth) {
			uint64_t *entry = entries[--depth];

			if (event_clock(event) - event_clock(*entry) < threshold->ticks) {
				kept = drop(threshold, process, events, entry, kept, event);
				continue;
			}
		}
		*kept++ = event;
	}
	return (size_t)(kept - events);
}
