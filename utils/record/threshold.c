#include "utils/record/threshold.h"

#include <sys/param.h>

#include "utils/format/lines.h"
#include "utils/format/log_file.h"
#include "utils/format/overhead.h"

/* What some dropped words cost. Only the amounts that have a bit in `kinds` are set. */
struct dropped {
	uint32_t kinds;
	uint64_t amounts[COST_TICKS + 1];
};

static void read_log(struct threshold *threshold, uint32_t process)
{
	size_t *offset = array_at(&threshold->log_offsets, process);
	AUTO(log_file_close) struct log_file file = { 0 };

	if (!log_file_open_process(&file, threshold->run_folder, process) || *offset > file.size)
		return;
	file.offset = *offset;
	for (struct log_record record; log_file_next(&file, &record); *offset = file.offset) {
		uint64_t id = record.numbers[FUNCTION_ID];

		if (record.type == LOG_PROCESS && record.numbers[PROCESS_FORKED_FROM] < process)
			*array_at(&threshold->parents, process) =
				(uint32_t)record.numbers[PROCESS_FORKED_FROM];
		else if (record.type == LOG_FUNCTION && id <= threshold->control->functions)
			*array_at(&threshold->costs, id) =
				1 +
				cost_of_function((enum function_kind)record.numbers[FUNCTION_KIND],
						 record.numbers[FUNCTION_AWAITS]);
		else if (record.type == LOG_SITE && id <= threshold->control->functions &&
			 record.numbers[SITE_CALLEE] < id)
			*array_at(&threshold->callees, id) = (uint32_t)record.numbers[SITE_CALLEE];
	}
}

static uint8_t *cost_of_id(struct threshold *threshold, uint32_t id)
{
	bool is_site = id < threshold->callees.count && threshold->callees.items[id];

	return array_at(&threshold->costs, is_site ? threshold->callees.items[id] : id);
}

static enum cost cost_of_entry(struct threshold *threshold, uint32_t process, uint64_t entry)
{
	uint32_t id = event_operand(entry);

	if (id > threshold->control->functions)
		return COST_NATIVE;

	/* A function that a child has inherited is in an ancestor's log. */
	for (; !*cost_of_id(threshold, id) && process;
	     process = *array_at(&threshold->parents, process))
		read_log(threshold, process);
	if (!*cost_of_id(threshold, id))
		*cost_of_id(threshold, id) = 1 + COST_NATIVE;

	enum cost cost = *cost_of_id(threshold, id) - 1;

	return cost == COST_CALL && event_kind(entry) == EVENT_RESUME ? COST_RESUME : cost;
}

static void add(struct dropped *dropped, enum cost cost, uint32_t amount)
{
	dropped->amounts[cost] = amount + (dropped->kinds >> cost & 1 ? dropped->amounts[cost] : 0);
	dropped->kinds |= 1u << cost;
}

static void add_word(struct dropped *dropped, uint64_t word)
{
	if (event_kind(word) == EVENT_OVERHEAD) {
		add(dropped, overhead_cost(word), overhead_amount(word));
	} else if (event_kind(word) == EVENT_TASK) {
		add(dropped, COST_TASK, 1);
	} else if (line_is_hit(word)) {
		add(dropped, COST_LINE, 1);
		add(dropped, COST_LINE_STEP, line_length(word));
	} else if (event_kind(word) == EVENT_NOTE) {
		add(dropped, cost_of_note(event_note_type(word)), 1);
	}
}

/*
 * Replaces a call, from its entry up to `end`, with what it cost, and returns the new end. Nearly
 * always there is room, since the exit has not been kept, and only a line adds to two amounts.
 */
static uint64_t *drop(struct threshold *threshold, uint32_t process, const uint64_t *first,
		      uint64_t *entry, const uint64_t *end, uint64_t exit)
{
	enum cost cost = cost_of_entry(threshold, process, *entry);
	uint64_t *at = entry;
	struct dropped dropped;

	dropped.kinds = 0;
	if (event_kind(*entry) != EVENT_INHERIT)
		add(&dropped, cost, 1);
	if (event_kind(exit) == EVENT_RAISE && cost_is_of_python(cost))
		add(&dropped, COST_RAISE, 1);
	while (at > first && event_kind(at[-1]) == EVENT_OVERHEAD)
		at--;
	for (const uint64_t *word = at; word < end; word++) {
		add_word(&dropped, *word);
	}
	for (uint32_t kinds = dropped.kinds; kinds; kinds &= kinds - 1) {
		cost = (enum cost)__builtin_ctz(kinds);
		for (uint64_t left = dropped.amounts[cost], amount; left && at <= end;
		     left -= amount) {
			amount = MIN(left, OVERHEAD_MAX_AMOUNT);
			*at++ = event_make(EVENT_OVERHEAD, overhead_operand(cost, (uint32_t)amount),
					   event_clock(exit));
		}
	}
	return at;
}

size_t threshold_apply(struct threshold *threshold, uint32_t process, uint64_t *events,
		       size_t count)
{
	AUTO_FREE uint64_t **entries = memory_resize(NULL, count, sizeof(*entries));
	uint64_t *kept = events;
	size_t depth = 0;
	bool is_of_frame = false; /* the latest note */

	if (process > threshold->control->processes)
		process = 0;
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

void threshold_free(struct threshold *threshold)
{
	free(threshold->costs.items);
	free(threshold->callees.items);
	free(threshold->log_offsets.items);
	free(threshold->parents.items);
}
