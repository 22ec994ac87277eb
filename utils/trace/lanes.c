#include "utils/trace/lanes.h"

#include "utils/trace/limits.h"
#include "utils/trace/notes.h"
#include "utils/trace/stream.h"

uint32_t lanes_find(const struct trace *trace, const struct task *task, uint32_t number)
{
	const uint32_t key[] = { task->identity.process, number };

	return intern_find(&trace->lane_keys, key, sizeof(key)) + 1;
}

/* Its description may be lost, or have been dropped by --keep-last. NULL if there are too many. */
static struct lane *add_lane(struct trace *trace, const struct task *task, uint32_t number,
			     bool is_greenlet)
{
	const uint32_t key[] = { task->identity.process, number };
	uint32_t known = lanes_find(trace, task, number);

	if (known)
		return &trace->lanes.items[known - 1];
	if (trace->lanes.count == LIMIT_LANES) {
		trace_add_gap(
			trace, 0,
			"there are more than %u tasks and greenlets; the rest are not told apart",
			LIMIT_LANES);
		return NULL;
	}
	intern_add(&trace->lane_keys, key, sizeof(key));
	*array_add(&trace->lanes) = (struct lane){
		.is_greenlet = is_greenlet,
		.creator = "",
		.file = "",
		.number = number,
	};
	return array_last(&trace->lanes);
}

static void describe(struct trace *trace, const struct task *task, const struct note *note)
{
	struct lane_note fields;

	memcpy(&fields, note->bytes.items, sizeof(fields));

	struct lane *lane = add_lane(trace, task, fields.number, fields.is_greenlet);
	const char *name = (const char *)note->bytes.items + sizeof(fields);
	uint32_t creator = fields.creator < trace->id_count ? trace->function_of_id[fields.creator]
							    : FUNCTION_UNKNOWN;

	if (lane && *name)
		lane->name = intern_string(&trace->strings, name);
	if (lane && creator != FUNCTION_UNKNOWN) {
		lane->creator = trace->functions.items[creator].name;
		lane->file = trace->functions.items[creator].file;
		lane->line = fields.line;
	}
}

static void read_task(struct stream *stream, struct note *note)
{
	for (enum stream_result result; (result = stream_advance(stream)) != STREAM_END;) {
		note->type = result == STREAM_AFTER_LOSS ? 0 : note->type;
		for (const uint64_t *at = stream->next; at < stream->end; at++) {
			enum event_kind kind = event_kind(*at);

			if (kind < EVENT_NOTE)
				continue;
			if ((kind == EVENT_TASK || kind == EVENT_GREENLET) && event_operand(*at))
				add_lane(stream->trace, stream->task, event_operand(*at),
					 kind == EVENT_GREENLET);
			else if (note_has_word(*at) && note_add(note, *at) == NOTE_LANE &&
				 note->size >= sizeof(struct lane_note))
				describe(stream->trace, stream->task, note);
		}
	}
}

void lanes_load(struct trace *trace)
{
	if (trace->lanes.count)
		return;

	struct stream_pool pool = { .codec = chunk_codec_new() };
	struct note note = { 0 };

	array_for_each(task, &trace->tasks) {
		struct stream stream = { .trace = trace, .task = task, .pool = &pool };

		note.type = 0;
		if (task->process && task->process->has_lanes)
			read_task(&stream, &note);
		stream_close(&stream);
	}
	array_for_each(lane, &trace->lanes) {
		if (lane->name)
			continue;

		char *name = memory_format("<%s %u>", lane->is_greenlet ? "greenlet" : "task",
					   lane->number);

		lane->name = intern_string(&trace->strings, name);
		free(name);
	}
	free(note.bytes.items);
	chunk_codec_free(pool.codec);
	free(pool.words.items);
}
