#include "libmcount/core/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "libmcount/core/hidden.h"
#include "libmcount/core/overhead.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"

uint32_t thread_generation;

static bool has_room(const struct thread *thread, uint64_t state)
{
	return thread_is_before(state, thread_limit_at(thread->room_end));
}

static void stop(struct thread *thread, long result)
{
	thread->stopped = true;
	if (thread->ring.header)
		thread->ring.header->thread.stopped = true;
	thread_renew_key(thread);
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

	recording_check_attendant();
	if (thread_reserve_frames(thread, thread_depth(thread) + 2))
		room = thread->stopped ? 0 : ring_make_room(&thread->ring, head);
	if (room < 0)
		stop(thread, room);
	else
		thread->room_end = head + (uint32_t)MIN(room, THREAD_STRIDE);
	thread->limit = thread_limit_at(thread->room_end);
	if (!thread->stopped) {
		sampling_review(thread);
		overhead_measure_pace(thread);
	}
	return !thread->stopped;
}

/* Writes an event that opens and closes no frame of `frames`. */
static void put(struct thread *thread, uint64_t event)
{
	if (thread->stopped || (!has_room(thread, thread->state) && !make_room(thread)))
		return;

	uint32_t head = (uint32_t)(thread->state >> 32);

	*ring_slot(thread->ring.header, head) = event;
	thread->state += STATE_EVENT;
	atomic_store_explicit(&thread->ring.header->head, head + 1, memory_order_release);
}

void thread_renew_key(struct thread *thread)
{
	bool is_open = !thread->stopped && thread->process && thread->process == process.serial;

	thread->key = is_open && recording.control->clock == CLOCK_SOURCE_COUNTER
			      ? process.key | thread->epoch
			      : THREAD_CLOSED;
	thread->sampled.key = THREAD_CLOSED;
	thread->sampled.now = 0;
	thread->sampled.process_key = process.key;
	thread->limit = thread_limit_at(thread->room_end);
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

	long result = recording_is_over() || !process.number ? -ESHUTDOWN
		      : thread == thread_own()		     ? ring_create(&thread->ring)
					       : ring_create_for(&thread->ring, thread->tid);

	thread->process = process.serial;
	thread->state = depth;
	thread->limit = thread->room_end = 0;
	thread->hidden = 0;
	thread->frames[0].selection = recording.rule.has_only ? SELECT_HIDDEN : 0;
	thread->sampled = (struct sampled_clock){ .checked_at = now };
	thread->stopped = false;
	if (result < 0)
		stop(thread, result);
	begin_epoch(thread, now);
	for (uint32_t i = 1; i <= depth; i++) {
		const struct frame *frame = &thread->frames[i];

		if (!(frame->selection & SELECT_HIDDEN))
			put(thread, event_make(EVENT_INHERIT, frame_site(frame), now));
	}
}

/* The last event's time. A thread may have written it after a pause began, before noticing. */
static uint64_t last_ticks(const struct thread *thread)
{
	uint32_t head = (uint32_t)(thread->state >> 32);
	uint64_t event = *ring_slot(thread->ring.header, head - 1);

	for (uint32_t back = 2; event_kind(event) == EVENT_OVERHEAD && back <= THREAD_STRIDE;
	     back++)
		event = *ring_slot(thread->ring.header, head - back);
	return event_has_time(event) || event_kind(event) == EVENT_TASK
		       ? event_ticks(event, thread->epoch)
		       : 0;
}

void thread_abandon(struct thread *thread, uint64_t ticks)
{
	/* A forked child that has recorded nothing has no ring, so only drop its frames. */
	bool has_ring = thread->process == process.serial;

	if (thread->sampled.now)
		thread_renew_key(thread);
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

	/* After the end the old ring stays open, or the recorder would think the thread had ended.
	 */
	if (thread->process != process.serial && recording_is_over()) {
		thread->stopped = true;
		thread_renew_key(thread);
	} else if (thread->process != process.serial) {
		thread_attach_muted();
	}
	if (now >> 32 != thread->epoch)
		begin_epoch(thread, now);
	make_room(thread);
}

void thread_note(struct thread *thread, enum note_type type, const void *bytes, size_t size)
{
	uint64_t now = runtime_clock();

	if (thread->sampled.now && !sampling_check(thread, thread->state))
		sampling_review(thread);

	/* The slow path's cost is written after it, so all of its time must come after it too. */
	if (thread->sampled.now)
		now = thread->sampled.now;
	else if (runtime_began && runtime_began >> 32 == thread->epoch && thread_depth(thread) &&
		 !thread->stopped)
		now = MAX(runtime_began, last_ticks(thread));
	if (now >> 32 != thread->epoch)
		begin_epoch(thread, now);
	size = MIN(size, NOTE_LONGEST);
	put(thread, event_make(EVENT_NOTE, (uint32_t)size << NOTE_TYPE_BITS | type, now));
	for (size_t at = 0; at < size; at += NOTE_BYTES_PER_WORD) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(size - at, NOTE_BYTES_PER_WORD));
		put(thread, word << 8 | EVENT_DATA);
	}
}

/* Gives the time, and returns whether an event can be written. If not, prepares for a retry. */
static bool is_ready(struct thread *thread, uint64_t state, uint64_t *now)
{
	if (thread->process == process.serial && has_room(thread, state)) {
		if (thread->hidden) {
			hidden_commit_count(thread, state);
			return false;
		}

		bool is_sampled = thread->sampled.now && sampling_check(thread, state);

		*now = is_sampled ? thread->sampled.now : runtime_clock();
		if ((is_sampled || !thread->sampled.now) && *now >> 32 == thread->epoch)
			return true;
	}
	runtime_call(refresh, thread);
	return false;
}

/* Makes room in the counts of hidden frames. A thread may do little else, so renew its pace too. */
static void empty_hidden(void *argument)
{
	struct thread *thread = argument;

	refresh(thread);
	while (thread->hidden && !thread->stopped &&
	       (has_room(thread, thread->state) || make_room(thread)))
		hidden_commit_count(thread, thread->state);
	thread->hidden = 0;
}

/* A hidden frame takes no slot of the ring, so there must be a stride of places beyond it. */
ALWAYS_INLINE bool has_place(const struct thread *thread, uint64_t state)
{
	return (uint32_t)state + 2 + THREAD_STRIDE <= thread->capacity;
}

ALWAYS_INLINE uint64_t selection_of(const struct frame *caller, handle_t handle)
{
	return recording.filtering
		       ? select_enter(&recording.rule, caller->selection & ~SELECTION_OWN,
				      handle_marks(handle))
		       : 0;
}

ALWAYS_INLINE bool is_doubted(const struct thread *thread, uint32_t function)
{
	return thread->sampled.now && *sampling_doubt(function);
}

/* Does what SELECTION_ATTEND asks for, as far as the hot path can. Updates `state`. */
ALWAYS_INLINE bool try_to_attend(struct thread *thread, uint64_t *state)
{
	struct frame *top = thread_top(thread, *state);

	for (; thread->hidden; *state += STATE_EVENT)
		if (thread->process != process.serial || !has_room(thread, *state) ||
		    !hidden_commit_count(thread, *state))
			return false;
	if (is_doubted(thread, top->function))
		return false;
	if (top->selection & SELECTION_ATTEND)
		top->selection &= ~SELECTION_ATTEND;
	return true;
}

bool thread_try_other_enter(struct thread *thread, uint64_t state, handle_t handle, uint32_t id,
			    enum event_kind kind, uintptr_t position)
{
	uint64_t selection = selection_of(thread_top(thread, state), handle);
	uint64_t frame = selection << 32 | (uint32_t)handle, now;

	if (selection & SELECT_HIDDEN) {
		uint64_t counts = hidden_plus(thread, kind);

		return has_place(thread, state) && !(counts & HIDDEN_FULL) &&
		       thread->generation == thread_generation &&
		       hidden_commit_enter(thread, state, counts, position, frame);
	}
	return try_to_attend(thread, &state) &&
	       thread_is_open(thread, state, (uint32_t)handle, &now) &&
	       thread_commit_enter(thread, state, event_make(kind, id, now), position, frame);
}

bool thread_try_other_exit(struct thread *thread, uint64_t state, enum event_kind kind)
{
	if (thread_top(thread, state)->selection & SELECT_HIDDEN)
		return thread->generation == thread_generation && hidden_commit_exit(thread, state);
	return try_to_attend(thread, &state) && thread_try_plain_exit(thread, state, kind);
}

/* If `kept` is not NULL, `*kept` is the frame's selection, and the filters are not asked. */
static bool enter(struct thread *thread, handle_t handle, uint32_t site, enum event_kind kind,
		  uintptr_t position, const uint32_t *kept)
{
	for (;;) {
		uint64_t state = thread_state(thread), now;

		if (unlikely(!has_place(thread, state))) {
			runtime_call(refresh, thread);
			if (!has_place(thread, thread_state(thread)))
				return false;
			continue;
		}

		uint64_t selection = kept ? *kept : selection_of(thread_top(thread, state), handle);

		if (is_doubted(thread, (uint32_t)handle))
			selection |= SELECTION_ATTEND;

		uint64_t rest = selection << 32 | (uint32_t)handle;

		frame_set_site(thread_top(thread, state) + 1, handle, site, NULL);
		if ((selection & SELECT_HIDDEN) || thread->stopped) {
			uint64_t hidden = thread->stopped ? 0 : hidden_plus(thread, kind);

			if (hidden & HIDDEN_FULL)
				runtime_call(empty_hidden, thread);
			else if (hidden_commit_enter(thread, state, hidden, position, rest))
				return true;
		} else if (is_ready(thread, state, &now) &&
			   thread_commit_enter(thread, state, event_make(kind, site, now), position,
					       rest)) {
			return true;
		}
	}
}

bool thread_enter(struct thread *thread, handle_t handle, enum event_kind kind, uintptr_t position)
{
	return enter(thread, handle, event_operand(handle), kind, position, NULL);
}

bool thread_enter_from(struct thread *thread, handle_t handle, uint32_t site, enum event_kind kind,
		       uintptr_t position)
{
	return enter(thread, handle, site, kind, position, NULL);
}

bool thread_reenter(struct thread *thread, const struct frame *frame)
{
	return enter(thread, frame->function, frame_site(frame), EVENT_RESUME, frame->position,
		     &frame->selection);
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

		if (unlikely(thread->process != process.serial || !has_room(thread, state)))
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

void thread_link(struct thread *thread, enum note_type type, uint32_t number)
{
	put_safely(thread, event_make(EVENT_NOTE, type, number), false);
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

/* Returns the event's ticks. */
static uint64_t put_timed(struct thread *thread, enum event_kind kind, uint32_t operand)
{
	uint64_t now = 0;

	while (!thread->stopped) {
		uint64_t state = thread_state(thread);

		if (is_ready(thread, state, &now) &&
		    commit_word(thread, state, event_make(kind, operand, now)))
			break;
	}
	return now;
}

void thread_stamp(struct thread *thread, uint32_t operand)
{
	uint64_t state = thread_state(thread), now;

	if (unlikely(!try_to_attend(thread, &state) || !thread_is_open(thread, state, 0, &now) ||
		     !commit_word(thread, state, event_make(EVENT_NOTE, operand, now))))
		put_timed(thread, EVENT_NOTE, operand);
}

uint64_t thread_sync(struct thread *thread, enum sync_type type, uint32_t detail, uint64_t first,
		     uint64_t second)
{
	unsigned words = second ? 2 : first != 0;

	if (words)
		put_safely(thread, first << 8 | EVENT_SYNC_DATA, false);
	if (second)
		put_safely(thread, second << 8 | EVENT_SYNC_DATA, false);
	return put_timed(thread, EVENT_SYNC, sync_operand(type, words, detail));
}

void thread_exit(struct thread *thread, enum event_kind kind)
{
	for (;;) {
		uint64_t state = thread_state(thread), now;

		if ((uint32_t)state == 0)
			return;
		if ((thread_top(thread, state)->selection & SELECT_HIDDEN) || thread->stopped) {
			if (hidden_commit_exit(thread, state))
				return;
		} else if (is_ready(thread, state, &now) &&
			   thread_commit_exit(thread, state, event_make(kind, 0, now))) {
			return;
		}
	}
}
