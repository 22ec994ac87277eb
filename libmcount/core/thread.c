#include "libmcount/core/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"

uint32_t thread_generation;

static void stop(struct thread *thread, long result)
{
	thread->stopped = true;
	if (thread->ring.header)
		thread->ring.header->thread.stopped = true;
	thread->key = THREAD_CLOSED;
	process_gap("cannot write a thread's events; its later calls are left out", (int)-result);
}

/* The old frames stay mapped: the code that a signal handler interrupted may still read them. */
bool thread_reserve_frames(struct thread *thread, uint32_t depth)
{
	size_t capacity = thread->capacity;

	while (capacity < (size_t)depth + THREAD_STRIDE)
		capacity *= 2;
	if (capacity == thread->capacity)
		return true;

	struct frame *frames = capacity <= INT32_MAX ? sys_map(capacity * sizeof(*frames)) : NULL;

	if (!frames)
		return false;
	memcpy(frames, thread->frames, (thread_depth(thread) + 1) * sizeof(*frames));
	thread->frames = frames;
	thread->capacity = (uint32_t)capacity;
	return true;
}

static bool make_room(struct thread *thread)
{
	uint32_t head = (uint32_t)(thread->state >> 32);
	long room = -ENOMEM;

	if (thread_reserve_frames(thread, thread_depth(thread) + 1))
		room = thread->stopped ? 0 : ring_make_room(&thread->ring, head);
	if (room < 0)
		stop(thread, room);
	else
		thread->limit = head + (room < THREAD_STRIDE ? (uint32_t)room : THREAD_STRIDE);
	return !thread->stopped;
}

/* Writes an event that opens and closes no frame of `frames`. */
static void put(struct thread *thread, uint64_t event)
{
	if (thread->stopped || (!thread_has_room(thread, thread->state) && !make_room(thread)))
		return;

	uint32_t head = (uint32_t)(thread->state >> 32);

	*ring_slot(thread->ring.header, head) = event;
	thread->state += STATE_EVENT;
	atomic_store_explicit(&thread->ring.header->head, head + 1, memory_order_release);
}

void thread_renew_key(struct thread *thread)
{
	bool plain = !recording.filtering && recording.control->clock == CLOCK_SOURCE_COUNTER;

	thread->key = plain && !thread->stopped && thread->process == process.serial
			      ? process.key | thread->epoch
			      : THREAD_CLOSED;
}

static void begin_epoch(struct thread *thread, uint64_t now)
{
	thread->epoch = (uint32_t)(now >> 32);
	put(thread, event_make(EVENT_EPOCH, 0, thread->epoch));
	thread_renew_key(thread);
}

void thread_begin_ring(struct thread *thread, uint64_t now)
{
	uint32_t depth = thread_depth(thread);

	thread->ring.header = NULL;

	long result =
		recording_is_over() || !process.number ? -ESHUTDOWN : ring_create(&thread->ring);

	thread->process = process.serial;
	thread->state = depth;
	thread->limit = 0;
	thread->stopped = false;
	if (result < 0)
		stop(thread, result);
	begin_epoch(thread, now);
	for (uint32_t i = 1; i <= depth; i++) {
		const struct frame *frame = &thread->frames[i];

		if (!(frame->selection & SELECT_HIDDEN))
			put(thread, event_make(EVENT_INHERIT, event_operand(frame->function), now));
	}
}

/* The last event's time. A thread may have written it after a pause began, before noticing. */
static uint64_t last_ticks(const struct thread *thread)
{
	uint64_t event = *ring_slot(thread->ring.header, (uint32_t)(thread->state >> 32) - 1);

	return event_has_time(event) || event_kind(event) == EVENT_TASK
		       ? event_ticks(event, thread->epoch)
		       : 0;
}

void thread_abandon(struct thread *thread, uint64_t ticks)
{
	/* A forked child that has recorded nothing has no ring, so only drop its frames. */
	bool has_ring = thread->process == process.serial;

	if (has_ring && ticks >> 32 > thread->epoch)
		begin_epoch(thread, ticks);
	if (ticks >> 32 < thread->epoch)
		ticks = (uint64_t)thread->epoch << 32;
	if (has_ring && !thread->stopped)
		ticks = MAX(ticks, last_ticks(thread));
	for (; thread_depth(thread); thread->state--)
		if (has_ring && !(thread_top(thread, thread->state)->selection & SELECT_HIDDEN))
			put(thread, event_make(EVENT_ABANDON, 0, ticks));
}

static void refresh(void *argument)
{
	struct thread *thread = argument;
	uint64_t now = runtime_clock();

	if (thread->process != process.serial)
		thread_attach_muted();
	if (now >> 32 != thread->epoch)
		begin_epoch(thread, now);
	make_room(thread);
}

void thread_note(struct thread *thread, enum note_type type, const void *bytes, size_t size)
{
	uint64_t now = runtime_clock();

	if (now >> 32 != thread->epoch)
		begin_epoch(thread, now);
	size = MIN(size, NOTE_MAX_SIZE);
	put(thread, event_make(EVENT_NOTE, (uint32_t)size << NOTE_TYPE_BITS | type, now));
	for (size_t at = 0; at < size; at += NOTE_BYTES_PER_WORD) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(size - at, NOTE_BYTES_PER_WORD));
		put(thread, word << 8 | EVENT_DATA);
	}
}

/* Reads the clock, and returns whether an event can be written. If not, prepares for a retry. */
static bool is_ready(struct thread *thread, uint64_t state, uint64_t *now)
{
	*now = runtime_clock();
	if (thread->process == process.serial && *now >> 32 == thread->epoch &&
	    thread_has_room(thread, state))
		return true;
	runtime_call(refresh, thread);
	return false;
}

/* If `kept` is not NULL, `*kept` is the frame's selection, and the filters are not asked. */
static bool enter(struct thread *thread, handle_t handle, enum event_kind kind, uintptr_t position,
		  const uint32_t *kept)
{
	for (;;) {
		uint64_t state = thread_state(thread), now;
		struct frame *top = thread_top(thread, state);
		uint64_t selection = kept ? *kept : 0;

		if (unlikely((uint32_t)state + 1 >= thread->capacity)) {
			runtime_call(refresh, thread);
			if (thread_depth(thread) + 1 >= thread->capacity)
				return false;
			continue;
		}
		if (recording.filtering && !kept)
			selection = select_enter(&recording.rule, top->selection & ~SELECTION_OWN,
						 handle_marks(handle));

		uint64_t rest = selection << 32 | (uint32_t)handle;

		if ((selection & SELECT_HIDDEN) || thread->stopped) {
			if (thread_commit_hidden_enter(thread, state, position, rest))
				return true;
		} else if (is_ready(thread, state, &now) &&
			   thread_commit_enter(thread, state,
					       event_make(kind, event_operand(handle), now),
					       position, rest)) {
			return true;
		}
	}
}

bool thread_enter(struct thread *thread, handle_t handle, enum event_kind kind, uintptr_t position)
{
	return enter(thread, handle, kind, position, NULL);
}

bool thread_reenter(struct thread *thread, const struct frame *frame)
{
	return enter(thread, frame->function, EVENT_RESUME, frame->position, &frame->selection);
}

ALWAYS_INLINE bool commit_word(struct thread *thread, uint64_t state, uint64_t word)
{
	struct ring_header *header = thread->ring.header;
	uint32_t head = (uint32_t)(state >> 32);

	if (!arch_commit(thread->section, &thread->state, state, state + STATE_EVENT,
			 ring_slot(header, head), word))
		return false;
	atomic_store_explicit(&header->head, head + 1, memory_order_release);
	return true;
}

/* With `repeats`, copies the previous word's time, which saves a clock read and compresses well. */
ALWAYS_INLINE void put_safely(struct thread *thread, uint64_t word, bool repeats)
{
	while (!thread->stopped) {
		uint64_t state = thread_state(thread);
		uint32_t last = (uint32_t)(state >> 32) - 1;

		if (unlikely(thread->process != process.serial || !thread_has_room(thread, state)))
			runtime_call(refresh, thread);
		else if (commit_word(thread, state,
				     repeats ? word | *ring_slot(thread->ring.header, last) >>
							       32 << 32
					     : word))
			return;
	}
}

void thread_tell(struct thread *thread, enum event_kind kind, uint32_t operand)
{
	put_safely(thread, event_make(kind, operand, 0), true);
}

void thread_attach_note(struct thread *thread, enum note_type type, const uint8_t *bytes,
			size_t size)
{
	put_safely(thread, event_make(EVENT_NOTE, (uint32_t)size << NOTE_TYPE_BITS | type, 0),
		   false);
	for (size_t at = 0; at < size; at += NOTE_BYTES_PER_WORD) {
		uint64_t word;

		/* Clear the bytes past the end: they are the program's stack, and may be secret. */
		__builtin_memcpy(&word, bytes + at, sizeof(word));
		if (size - at < NOTE_BYTES_PER_WORD)
			word &= ((uint64_t)1 << 8 * (size - at)) - 1;
		put_safely(thread, word << 8 | EVENT_DATA, false);
	}
}

uint64_t thread_sync(struct thread *thread, enum sync_type type, uint32_t detail, uint64_t first,
		     uint64_t second)
{
	unsigned words = second ? 2 : first != 0;
	uint64_t now = 0;

	if (words)
		put_safely(thread, first << 8 | EVENT_SYNC_DATA, false);
	if (second)
		put_safely(thread, second << 8 | EVENT_SYNC_DATA, false);
	while (!thread->stopped) {
		uint64_t state = thread_state(thread);

		if (is_ready(thread, state, &now) &&
		    commit_word(thread, state,
				event_make(EVENT_SYNC, sync_operand(type, words, detail), now)))
			break;
	}
	return now;
}

void thread_exit(struct thread *thread, enum event_kind kind)
{
	for (;;) {
		uint64_t state = thread_state(thread), now;

		if ((uint32_t)state == 0)
			return;
		if ((thread_top(thread, state)->selection & SELECT_HIDDEN) || thread->stopped) {
			if (thread_commit_hidden_exit(thread, state))
				return;
		} else if (is_ready(thread, state, &now) &&
			   thread_commit_exit(thread, state, event_make(kind, 0, now))) {
			return;
		}
	}
}
