#include "utils/trace/lanes.h"

#include <sys/param.h>

#include "utils/base/map.h"
#include "utils/trace/limits.h"
#include "utils/trace/logical_store.h"
#include "utils/trace/notes.h"
#include "utils/trace/stream.h"

#define GROUP_LANES 16u
#define NAME_BLOCK_SIZE (1u << 16)

/* Of lanes with numbers that follow each other in one process: 1 + the index of each, or 0. */
struct lane_group {
	uint32_t lanes[GROUP_LANES];
};

/* A server makes millions of tasks, so a lane has no key and no allocation of its own. */
struct lane_index {
	MAP(struct lane_group) groups;
	ARRAY(char *) name_blocks;
	size_t used; /* of the last block */
};

uint32_t lanes_find(const struct trace *trace, const struct thread *thread, uint32_t number)
{
	const struct lane_index *index = trace->lane_index;
	const uint32_t key[] = { thread->identity.process, number / GROUP_LANES };
	const struct lane_group *group = index ? map_find(&index->groups, key, sizeof(key)) : NULL;

	return group ? group->lanes[number % GROUP_LANES] : 0;
}

static void set_name(struct lane_index *index, struct lane *lane, const char *name)
{
	size_t size = strlen(name) + 1;

	if (lane->name && strcmp(lane->name, name) == 0)
		return;
	if (!index->name_blocks.count || index->used + size > NAME_BLOCK_SIZE) {
		*array_add(&index->name_blocks) =
			memory_resize(NULL, MAX(size, NAME_BLOCK_SIZE), 1);
		index->used = 0;
	}
	lane->name = memcpy(*array_last(&index->name_blocks) + index->used, name, size);
	index->used += size;
}

/* Its description may be lost, or have been dropped by --keep-last. NULL if there are too many. */
static struct lane *add_lane(struct trace *trace, const struct thread *thread, uint32_t number,
			     bool is_greenlet)
{
	const uint32_t key[] = { thread->identity.process, number / GROUP_LANES };
	uint32_t known = lanes_find(trace, thread, number);

	if (known)
		return &trace->lanes.items[known - 1];
	if (trace->lanes.count == LIMIT_LANES) {
		gaps_add(&trace->gaps, NULL,
			 "there are more than %u tasks and greenlets; the rest are not told apart",
			 LIMIT_LANES);
		return NULL;
	}
	map_at(&trace->lane_index->groups, key, sizeof(key))->lanes[number % GROUP_LANES] =
		(uint32_t)trace->lanes.count + 1;
	*array_add(&trace->lanes) = (struct lane){
		.is_greenlet = is_greenlet,
		.creator = "",
		.file = "",
		.number = number,
	};
	return array_last(&trace->lanes);
}

static void describe(struct trace *trace, const struct thread *thread, const struct note *note)
{
	struct lane_note fields;

	memcpy(&fields, note->bytes.items, sizeof(fields));

	struct lane *lane = add_lane(trace, thread, fields.number, fields.is_greenlet);
	const char *name = (const char *)note->bytes.items + sizeof(fields);
	uint32_t creator = recording_function(thread->recording, fields.creator);

	if (lane && *name)
		set_name(trace->lane_index, lane, name);
	if (lane && creator != FUNCTION_UNKNOWN) {
		lane->creator = trace->functions.items[creator].name;
		lane->file = trace->functions.items[creator].file;
		lane->line = fields.line;
	}
}

static void read_thread(struct trace *trace, struct stream_pool *pool, const struct thread *thread)
{
	AUTO(stream_close) struct stream stream = stream_open(pool, thread);
	AUTO_FREE struct note note = { 0 };

	for (enum stream_result result; (result = stream_advance(&stream)) != STREAM_END;) {
		note.type = result == STREAM_AFTER_LOSS ? 0 : note.type;
		for (const uint64_t *at = stream.next; at < stream.end; at++) {
			enum event_kind kind = event_kind(*at);

			if (kind < EVENT_NOTE)
				continue;
			if ((kind == EVENT_TASK || kind == EVENT_GREENLET) && event_operand(*at))
				add_lane(trace, thread, event_operand(*at), kind == EVENT_GREENLET);
			else if (note_has_word(*at) && note_add(&note, *at) == NOTE_LANE &&
				 note.size >= sizeof(struct lane_note))
				describe(trace, thread, &note);
		}
	}
}

/* Timelines need a lane for whatever runs beside its host. */
static void give_lane(struct trace *trace, struct logical_strand *strand, uint32_t number)
{
	enum strand_kind kind = (enum strand_kind)(strand->key >> 32);

	if (kind == STRAND_TASK || kind == STRAND_GREENLET)
		strand->lane = lanes_find(trace, &trace->threads.items[strand->thread],
					  (uint32_t)strand->key);
	if (strand->lane || kind == STRAND_THREAD || trace->lanes.count == LIMIT_LANES)
		return;

	AUTO_FREE char *name = memory_format("<%s %u>", kind == STRAND_JOB ? "job" : "coroutine",
					     (unsigned)number);

	*array_add(&trace->lanes) = (struct lane){ .creator = "", .file = "", .number = number };
	set_name(trace->lane_index, array_last(&trace->lanes), name);
	strand->lane = (uint32_t)trace->lanes.count;
}

void lanes_load(struct trace *trace)
{
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };

	if (trace->lane_index)
		return;
	trace->lane_index = memory_zeroed(1, sizeof(*trace->lane_index));
	array_for_each(thread, &trace->threads)
		if (thread->process && thread->process->has_lanes)
			read_thread(trace, &pool, thread);
	array_for_each(lane, &trace->lanes) {
		if (lane->name)
			continue;

		AUTO_FREE char *name = memory_format(
			"<%s %u>", lane->is_greenlet ? "greenlet" : "task", (unsigned)lane->number);

		set_name(trace->lane_index, lane, name);
	}
	for (uint32_t i = 1; trace->logical && i < trace->logical->strands.count; i++)
		give_lane(trace, &trace->logical->strands.items[i], i);
}

void lanes_free(struct trace *trace)
{
	struct lane_index *index = trace->lane_index;

	free(trace->lanes.items);
	if (!index)
		return;
	array_for_each(block, &index->name_blocks)
		free(*block);
	free(index->name_blocks.items);
	map_free(&index->groups);
	free(index);
}
