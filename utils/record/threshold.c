#include "utils/record/threshold.h"

#include "utils/base/memory.h"
#include "utils/format/event.h"

size_t threshold_apply(uint64_t *events, size_t count, uint64_t ticks)
{
	AUTO_FREE uint32_t *entries = memory_resize(NULL, count, sizeof(*entries));
	size_t kept = 0, depth = 0;
	bool is_of_frame = false; /* the latest note */

	for (size_t i = 0; i < count; i++) {
		uint64_t event = events[i];

		if (event_kind(event) == EVENT_NOTE)
			is_of_frame = note_is_of_frame(event_note_type(event));
		if (event_opens(event)) {
			entries[depth++] = (uint32_t)kept;
		} else if (event_kind(event) == EVENT_TASK ||
			   (is_of_frame &&
			    (event_kind(event) == EVENT_NOTE || event_kind(event) == EVENT_DATA))) {
			/* It stays or goes with its frame. */
		} else if (!event_closes(event) || event_kind(event) == EVENT_ABANDON) {
			/* The calls that are open now must stay, for this event's sake. */
			depth = 0;
		} else if (depth) {
			size_t entry = entries[--depth];

			if (event_clock(event) - event_clock(events[entry]) < ticks) {
				kept = entry;
				continue;
			}
		}
		events[kept++] = event;
	}
	return kept;
}
