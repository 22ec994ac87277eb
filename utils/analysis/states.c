#include "utils/analysis/states.h"

#include "utils/trace/walk.h"

/* With more holders at once than this, no one of them holds anybody up. */
#define MAX_CAPACITY 16

/* From `time` on, this many more wait for something. */
struct change {
	uint64_t time;
	int32_t more;
	uint32_t clock;
};

typedef ARRAY(struct change) change_array;

struct frame {
	struct state_times start;
	struct state_times inside;
	bool is_user; /* its function is not standard */
};

struct collector {
	const struct waits *waits;
	change_array *held; /* by thread */
	uint32_t *rows;	    /* by function: 1 + an index in `functions`, or 0 */
	uint32_t *open;

	/* Of the thread in hand. */
	struct state_cursor cursor;
	const change_array *changes;
	size_t next_change;
	uint64_t changed_at;
	int64_t waiters[STATE_CLOCKS];
};

uint64_t states_total(const struct state_times *times)
{
	uint64_t total = 0;

	for (size_t i = 0; i < WAIT_STATES; i++)
		total += times->of[i];
	return total;
}

void state_cursor_read(struct state_cursor *cursor, uint64_t time, struct state_times *clocks)
{
	const struct wait *list = cursor->thread->list.items;
	size_t count = cursor->thread->list.count;

	for (; cursor->next < count && list[cursor->next].end <= time; cursor->next++) {
		cursor->passed.of[wait_reasons[list[cursor->next].reason].state] +=
			list[cursor->next].off;
		cursor->off += list[cursor->next].off;
	}
	*clocks = cursor->passed;
	clocks->of[STATE_RUNNING] = time - cursor->off;
	if (cursor->next < count && list[cursor->next].start < time) {
		uint64_t off = wait_off_until(&list[cursor->next], time);

		clocks->of[wait_reasons[list[cursor->next].reason].state] += off;
		clocks->of[STATE_RUNNING] -= off;
	}
}

/* Gives each holder the changes in the line for a resource that come while it has that. */
static void blame(change_array *held, const struct resource *resource, change_array *line)
{
	uint32_t clock = resource->is_gil ? HELD_GIL : HELD_LOCK;
	int32_t waiting = 0;
	size_t next = 0;

	array_sort_by(line, time);
	array_for_each(hold, &resource->holds) {
		for (; next < line->count && line->items[next].time <= hold->start; next++)
			waiting += line->items[next].more;

		int32_t now = waiting;

		if (now)
			*array_add(&held[hold->thread]) =
				(struct change){ hold->start, now, clock };
		for (size_t i = next; i < line->count && line->items[i].time < hold->end; i++) {
			*array_add(&held[hold->thread]) =
				(struct change){ line->items[i].time, line->items[i].more, clock };
			now += line->items[i].more;
		}
		if (now)
			*array_add(&held[hold->thread]) = (struct change){ hold->end, -now, clock };
	}
}

static change_array *find_held(const struct waits *waits)
{
	size_t count = waits->trace->threads.count;
	change_array *held = memory_zeroed(count, sizeof(*held));
	AUTO_FREE change_array *lines = memory_zeroed(waits->resources.count, sizeof(*lines));

	for (size_t i = 0; i < count; i++) {
		array_for_each(wait, &waits->threads[i].list) {
			if (!wait->resource)
				continue;
			*array_add(&lines[wait->resource - 1]) =
				(struct change){ wait->start, 1, 0 };
			*array_add(&lines[wait->resource - 1]) =
				(struct change){ wait->end, -1, 0 };
		}
	}
	for (size_t i = 0; i < waits->resources.count; i++) {
		if (lines[i].count && waits->resources.items[i].capacity <= MAX_CAPACITY)
			blame(held, &waits->resources.items[i], &lines[i]);
		free(lines[i].items);
	}
	for (size_t i = 0; i < count; i++)
		array_sort_by(&held[i], time);
	return held;
}

static void begin_thread(struct collector *collector, size_t thread)
{
	collector->cursor = (struct state_cursor){ .thread = &collector->waits->threads[thread] };
	collector->changes = &collector->held[thread];
	collector->next_change = collector->changed_at = 0;
	memset(collector->waiters, 0, sizeof(collector->waiters));
}

static void pass_held(struct collector *collector, uint64_t time)
{
	for (size_t i = HELD_GIL; i < STATE_CLOCKS; i++)
		collector->cursor.passed.of[i] +=
			(uint64_t)collector->waiters[i] * (time - collector->changed_at);
	collector->changed_at = time;
}

static struct state_times read_clocks(struct collector *collector, uint64_t time)
{
	const change_array *changes = collector->changes;
	struct state_times clocks;

	for (; collector->next_change < changes->count &&
	       changes->items[collector->next_change].time <= time;
	     collector->next_change++) {
		const struct change *change = &changes->items[collector->next_change];

		pass_held(collector, change->time);
		collector->waiters[change->clock] += change->more;
	}
	pass_held(collector, time);
	state_cursor_read(&collector->cursor, time, &clocks);
	return clocks;
}

static void take_event(struct collector *collector, state_rows *rows, struct frame *frame,
		       const struct walk_event *event)
{
	struct state_times now = read_clocks(collector, event->time);
	const struct function *functions = collector->waits->trace->functions.items;
	uint32_t *place = &collector->rows[event->function];

	if (!(event->flags & WALK_EXIT)) {
		collector->open[event->function]++;
		*frame = (struct frame){ .start = now,
					 .is_user = !functions[event->function].is_standard };
		return;
	}
	if (!*place) {
		array_add(rows)->index = event->function;
		*place = (uint32_t)rows->count;
	}

	struct state_row *row = &rows->items[*place - 1];
	bool is_outermost = !--collector->open[event->function];

	row->is_used_directly |= frame[-1].is_user;
	for (size_t i = 0; i < STATE_CLOCKS; i++) {
		uint64_t time = now.of[i] - frame->start.of[i];

		row->total.of[i] += is_outermost ? time : 0;
		row->self.of[i] += time - frame->inside.of[i];
		frame[-1].inside.of[i] += time;
	}
}

static void add_threads(struct collector *collector, state_rows *rows, const struct walk *walk)
{
	const struct trace *trace = collector->waits->trace;

	array_for_each(thread, &trace->threads) {
		const struct thread_waits *waits = waits_of(collector->waits, thread);
		uint64_t from = waits->start, to = waits->end;

		if (!thread->first || !walk_covers(walk, thread, &from, &to) || from >= to)
			continue;
		begin_thread(collector, (size_t)(thread - trace->threads.items));

		struct state_times first = read_clocks(collector, from),
				   last = read_clocks(collector, to);
		struct state_row *row = array_add(rows);

		row->index = (uint32_t)(thread - trace->threads.items);
		for (size_t i = 0; i < STATE_CLOCKS; i++)
			row->total.of[i] = row->self.of[i] = last.of[i] - first.of[i];
	}
}

void states_collect(struct states *states, const struct waits *waits, const struct filter *filter)
{
	struct trace *trace = waits->trace;
	struct collector collector = {
		.waits = waits,
		.held = find_held(waits),
		.rows = memory_zeroed(trace->functions.count, sizeof(uint32_t)),
		.open = memory_zeroed(trace->functions.count, sizeof(uint32_t)),
	};
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	const struct thread *thread = NULL;

	*states = (struct states){ 0 };
	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch); thread = batch.thread) {
		if (!thread || batch.thread != thread)
			begin_thread(&collector, (size_t)(batch.thread - trace->threads.items));
		walk_for_each(event, &batch)
			take_event(&collector, &states->functions,
				   walk_frame(struct frame, &batch, event), event);
	}
	add_threads(&collector, &states->threads, walk);
	walk_end(walk, &trace->gaps);
	for (size_t i = 0; i < trace->threads.count; i++)
		free(collector.held[i].items);
	free(collector.held);
	free(collector.rows);
	free(collector.open);
}

void states_free(struct states *states)
{
	free(states->threads.items);
	free(states->functions.items);
}
