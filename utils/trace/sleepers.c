#include "utils/trace/sleepers.h"

#include <sys/param.h>

#include "utils/format/event.h"
#include "utils/trace/limits.h"
#include "utils/trace/processes.h"
#include "utils/trace/stream.h"
#include "utils/trace/threads.h"

/* Times are in ticks. */
struct sleeper {
	uint32_t process;
	int32_t tid;
	const char *name;
	number_array ids; /* outermost first */
	uint32_t earlier; /* 1 + the index of the sleeper before it with the same key, or 0 */
	uint64_t start;
	uint64_t closed;  /* by an event or a pause, or UINT64_MAX */
	uint64_t gone;	  /* when the recorder found the thread gone or left it, or UINT64_MAX */
	bool is_needless; /* the real thread has its frames, or --keep-last has dropped that time */
};

static uint32_t *latest_of(struct sleepers *sleepers, uint32_t process, int32_t tid)
{
	const uint32_t key[] = { process, (uint32_t)tid };

	return array_at(&sleepers->latest, intern_add(&sleepers->keys, key, sizeof(key)));
}

void sleepers_take(struct sleepers *sleepers, struct trace *trace, const struct log_record *record)
{
	if (record->type == LOG_CLOCK)
		sleepers->clock = record->numbers[CLOCK_AT_TICKS];
	if (record->type != LOG_SLEEPER)
		return;

	const struct log_string *frames = &record->strings[SLEEPER_FRAMES];
	struct sleeper sleeper = {
		.process = (uint32_t)record->numbers[SLEEPER_PROCESS],
		.tid = (int32_t)record->numbers[SLEEPER_TID],
		.name = intern_string(&trace->strings, record->strings[SLEEPER_NAME].text),
		.start = record->numbers[SLEEPER_TICKS],
		.closed = UINT64_MAX,
		.gone = UINT64_MAX,
	};
	uint32_t *latest = latest_of(sleepers, sleeper.process, sleeper.tid);

	if (!sleeper.tid) {
		while (sleepers->first_awaited < sleepers->all.count)
			sleepers->all.items[sleepers->first_awaited++].closed = sleeper.start;
	} else if (frames->length < sizeof(uint32_t)) {
		if (*latest)
			sleepers->all.items[*latest - 1].gone = sleeper.start;
	} else if (sleepers->all.count == LIMIT_SLEEPERS) {
		gaps_add(&trace->gaps, NULL,
			 "threads were blocked as recording resumed more than %u times; the rest "
			 "lack those frames",
			 LIMIT_SLEEPERS);
	} else {
		array_append(&sleeper.ids, frames->text, frames->length / sizeof(uint32_t));
		sleeper.earlier = *latest;
		*array_add(&sleepers->all) = sleeper;
		*latest = (uint32_t)sleepers->all.count;
	}
}

/* Finds whether the real thread had frames open at the sleeper's start, and its next event. */
static void compare(struct sleeper *sleeper, struct stream_pool *pool, const struct thread *real)
{
	AUTO(stream_close) struct stream stream = stream_open(pool, real);
	uint64_t depth = 0, next = UINT64_MAX;

	stream_skip(&stream, stream_find_chunk(real, sleeper->start));
	while (next == UINT64_MAX && stream_advance(&stream) != STREAM_END) {
		for (const uint64_t *at = stream.next; at < stream.end && next == UINT64_MAX;
		     at++) {
			if (event_kind(*at) == EVENT_EPOCH)
				stream.epoch = event_clock(*at);
			else if (event_has_time(*at) &&
				 event_ticks(*at, stream.epoch) > sleeper->start)
				next = event_ticks(*at, stream.epoch);
			else
				depth += event_opens(*at)	      ? 1
					 : event_closes(*at) && depth ? -1ul
								      : 0;
		}
	}
	sleeper->closed = MIN(sleeper->closed, next);
	sleeper->is_needless |= depth || (real->dropped && real->first > sleeper->start);
}

/* A thread that makes its ring only on waking is then not a new one. */
static void compare_all(struct sleepers *sleepers, struct trace *trace)
{
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };

	array_for_each(real, &trace->threads) {
		for (uint32_t at = *latest_of(sleepers, real->identity.process, real->identity.tid);
		     at;) {
			struct sleeper *sleeper = &sleepers->all.items[at - 1];

			at = sleeper->earlier;
			if (real->first > sleeper->gone)
				continue;
			compare(sleeper, &pool, real);
			if (real->first > sleeper->start &&
			    real->identity.origin == THREAD_ORIGIN_NEW)
				real->identity.origin = THREAD_ORIGIN_STRAGGLER;
		}
	}
}

static void add_event(struct thread *thread, enum event_kind kind, uint32_t id, uint64_t ticks)
{
	if (!thread->copied.count || thread->last >> 32 != ticks >> 32)
		*array_add(&thread->copied) = event_make(EVENT_EPOCH, 0, ticks >> 32);
	*array_add(&thread->copied) = event_make(kind, MIN(id, EVENT_MAX_ID), ticks);
	thread->ring_end = thread->copied.count;
	thread->last = ticks;
}

static void add_thread(struct sleepers *sleepers, struct trace *trace,
		       const struct sleeper *sleeper)
{
	const struct process *process = processes_find(trace, sleeper->process);
	uint64_t gone = MIN(sleeper->gone, process && process->end ? process->end : UINT64_MAX);
	uint64_t end = MIN(sleeper->closed, gone);
	uint64_t start = MAX(sleeper->start, trace->is_cut ? trace->recording->origin : 0);

	if (!process || sleeper->is_needless || end <= start)
		return;

	struct thread *thread = array_add(&trace->threads);

	*thread = (struct thread){
		.recording = trace->recording,
		.identity = {
			.number = ACTOR_FIRST_SPARE_ID + (uint32_t)(sleeper - sleepers->all.items),
			.process = sleeper->process,
			.pid = process->pid,
			.tid = sleeper->tid,
			.origin = THREAD_ORIGIN_STRAGGLER,
		},
		.name = sleeper->name,
		.ended = true,
		.is_running = trace->is_live && end == UINT64_MAX,
		.first = start,
		.alive = end == UINT64_MAX ? sleepers->clock : end,
	};
	array_for_each(id, &sleeper->ids)
		add_event(thread, EVENT_INHERIT, *id, start);
	for (size_t i = 0; sleeper->closed < gone && i < sleeper->ids.count; i++)
		add_event(thread, EVENT_ABANDON, 0, end);
}

void sleepers_add_threads(struct sleepers *sleepers, struct trace *trace)
{
	if (!sleepers->all.count)
		return;
	compare_all(sleepers, trace);
	array_for_each(sleeper, &sleepers->all)
		add_thread(sleepers, trace, sleeper);
	threads_sort(trace);
}

void sleepers_free(struct sleepers *sleepers)
{
	array_for_each(sleeper, &sleepers->all)
		free(sleeper->ids.items);
	free(sleepers->all.items);
	free(sleepers->latest.items);
	intern_free(&sleepers->keys);
}
