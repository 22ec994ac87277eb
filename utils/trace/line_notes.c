#include "utils/trace/line_notes.h"

#include "utils/trace/frames.h"
#include "utils/trace/intervals.h"

/* The frame that a note is about, or NULL if that is not wanted. */
static struct cursor_frame *find_frame(struct cursor *cursor, uint64_t place)
{
	size_t level = cursor->levels.count, wanted = cursor->wanted.count;

	if (line_frames(place) >= level)
		return NULL;
	for (uint32_t inside = line_frames(place); inside; inside--)
		wanted -= !(cursor->levels.items[--level].state & STATE_UNWANTED);
	if ((cursor->levels.items[level - 1].state & STATE_UNWANTED) ||
	    cursor->wanted.items[wanted - 1].function == FUNCTION_IMPORT)
		return NULL;
	return &cursor->wanted.items[wanted - 1];
}

static void show(struct cursor *cursor, uint32_t flag, uint32_t line, uint64_t generator)
{
	const struct walk_rules *rules = cursor->rules;
	struct cursor_frame *frame = rules->keeps_lines && cursor->now <= rules->to
					     ? find_frame(cursor, cursor->line_place)
					     : NULL;

	cursor->line_place = 0;
	if (!frame || (rules->targets && !rules->targets[frame->function]))
		return;
	if (cursor->now < rules->from) {
		if (!frame->values)
			frame->values = memory_zeroed(1, sizeof(*frame->values));
		frame->values->line = line;
		frame->values->generator = generator ? generator : frame->values->generator;
		return;
	}
	frames_show_due(cursor, 0);

	uint64_t tracer = cursor->net.paid - frame->paid;

	cursor->events.items[cursor->events.count++] = (struct walk_event){
		.time = cursor->now,
		.duration = cursor->now - frame->start - (rules->is_net ? tracer : 0),
		.line = line,
		.tracer = tracer,
		.generator = generator,
		.function = frame->function,
		.depth = (uint32_t)(frame - cursor->wanted.items),
		.flags = WALK_MARK | flag,
		.lane = frame->lane,
	};
	frames_set_values(cursor, NULL);
}

/*
 * As with a call, half of an event's cost comes before its time. A line's instructions come after.
 */
void line_notes_take_word(struct cursor *cursor, uint64_t event)
{
	const uint64_t *prices = cursor->prices.of;
	uint64_t ticks = event_ticks(event, cursor->stream.epoch);

	if (!line_is_hit(event)) {
		cursor->line_place = event;
		return;
	}
	cursor->net.charged += prices[COST_LINE] / 2;
	intervals_advance(cursor, ticks);
	cursor->net.charged += prices[COST_LINE] / 2 + prices[COST_LINE_STEP] * line_length(event);
	if (event_note_type(event) == NOTE_LINE)
		show(cursor, WALK_LINE, line_number(event, cursor->line_place), 0);
}

void line_notes_take_entry(struct cursor *cursor)
{
	struct line_entry entry = { 0 };

	if (cursor->note.size >= sizeof(entry))
		memcpy(&entry, cursor->note.bytes.items, sizeof(entry));
	show(cursor, WALK_LINE_ENTRY, entry.line, entry.generator);
}
