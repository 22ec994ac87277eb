#include "libmcount/thread.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "libmcount/lookup.h"
#include "libmcount/runtime.h"

/* The most events between two visits to the slow path, which is what wakes the recorder. */
#define STRIDE (RING_EVENTS / 8)

#define FIRST_CAPACITY ((size_t)2 * STRIDE)
#define THREAD_MAPPING_SIZE (sizeof(struct thread) + FIRST_CAPACITY * sizeof(struct frame))

#define RSEQ_SIZE 32

#define NO_MEMORY "out of memory; a thread's calls are left out"

static struct frame no_frames[1];
static struct thread unborn = { .key = THREAD_CLOSED, .frames = no_frames };
static struct thread muted = { .key = THREAD_CLOSED, .frames = no_frames };
static struct thread failed = { .key = THREAD_CLOSED, .frames = no_frames };

THREAD_LOCAL struct thread *thread_current = &unborn;
static THREAD_LOCAL struct thread *own = &unborn; /* thread_current, except while muted */
static THREAD_LOCAL struct thread *lender;	  /* in a vfork child, the parent's */

static THREAD_LOCAL bool is_exiting;

static pthread_key_t exit_key;
static bool has_exit_key;
static const ptrdiff_t *rseq_offset; /* NULL unless glibc registers restartable sequences */

void thread_mute(void)
{
	thread_current = &muted;
}

void thread_unmute(void)
{
	thread_current = own;
}

bool thread_is_muted(void)
{
	return thread_current == &muted;
}

static bool is_stand_in(const struct thread *thread)
{
	return thread->frames == no_frames;
}

static struct frame *first_frames(struct thread *thread)
{
	return (struct frame *)(thread + 1);
}

static void stop(struct thread *thread, long result)
{
	thread->stopped = true;
	if (thread->ring.header)
		thread->ring.header->task.stopped = true;
	thread->key = THREAD_CLOSED;
	process_gap("cannot write a thread's events; its later calls are left out", (int)-result);
}

/* The old frames stay mapped: the code that a signal handler interrupted may still read them. */
static bool reserve_frames(struct thread *thread, uint32_t depth)
{
	size_t capacity = thread->capacity;

	while (capacity < (size_t)depth + STRIDE)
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

	if (reserve_frames(thread, thread_depth(thread) + 1))
		room = thread->stopped ? 0 : ring_make_room(&thread->ring, head);
	if (room < 0)
		stop(thread, room);
	else
		thread->limit = head + (room < STRIDE ? (uint32_t)room : STRIDE);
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

static void begin_epoch(struct thread *thread, uint64_t now)
{
	bool plain = !runtime.filtering && runtime.control->clock == CLOCK_SOURCE_COUNTER;

	thread->epoch = (uint32_t)(now >> 32);
	put(thread, event_make(EVENT_EPOCH, 0, thread->epoch));
	thread->key = plain && !thread->stopped ? process.key | thread->epoch : THREAD_CLOSED;
}

/* Gives the thread a new ring, which starts inside the frames that are open. */
static void begin_ring(struct thread *thread, uint64_t now)
{
	uint32_t depth = thread_depth(thread);
	long result = ring_create(&thread->ring);

	thread->process = process.number;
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

static uint64_t *find_section(struct thread *thread)
{
	if (rseq_offset)
		return (uint64_t *)(arch_thread_pointer() + *rseq_offset +
				    offsetof(struct rseq, rseq_cs));

	/* Before 2.35 glibc registers no area. If the kernel refuses this one, it is a spare word.
	 */
	sys(rseq, &thread->rseq, RSEQ_SIZE, 0, ARCH_RSEQ_SIGNATURE);
	return (uint64_t *)&thread->rseq.rseq_cs;
}

static void destroy(struct thread *thread)
{
	if (thread->process == process.number)
		ring_close(&thread->ring);
	if (thread->frames != first_frames(thread))
		sys(munmap, thread->frames, thread->capacity * sizeof(struct frame));
	sys(munmap, thread, THREAD_MAPPING_SIZE);
}

/*
 * glibc may call an instrumented free() after the last destructor. Nothing tells of such a
 * straggler's end, so each new one clears away those that have gone.
 */
static void add_straggler(struct thread *newcomer)
{
	static struct thread *stragglers;

	newcomer->tid = (int32_t)sys(gettid);
	process_lock();
	for (struct thread **link = &stragglers; *link;) {
		struct thread *thread = *link;

		if (sys(tgkill, process.pid, thread->tid, 0) == -ESRCH) {
			*link = thread->next;
			destroy(thread);
		} else {
			link = &thread->next;
		}
	}
	newcomer->next = stragglers;
	stragglers = newcomer;
	process_unlock();
}

static struct thread *create(void)
{
	struct thread *thread = sys_map(THREAD_MAPPING_SIZE);

	if (!thread) {
		process_gap(NO_MEMORY, 0);
		return &failed;
	}
	thread->frames = first_frames(thread);
	thread->capacity = FIRST_CAPACITY;
	thread->section = find_section(thread);
	if (!lender) {
		if (is_exiting)
			add_straggler(thread);
		else if (has_exit_key)
			pthread_setspecific(exit_key, thread);
	} else if (reserve_frames(thread, thread_depth(lender))) {
		thread->state = thread_depth(lender);
		memcpy(thread->frames, lender->frames, (thread->state + 1) * sizeof(struct frame));
	}
	return thread;
}

static void attach(void *unused)
{
	(void)unused;
	process_begin();
	if (own == &unborn) {
		own = create();
		if (own != &failed)
			begin_ring(own, runtime_clock());
	} else if (own != &failed && own->process != process.number) {
		begin_ring(own, process.start);
	}
}

struct thread *thread_attach_muted(void)
{
	attach(NULL);
	return own == &failed ? NULL : own;
}

struct thread *thread_attach(void)
{
	if (unlikely(!runtime.control) && !runtime_start())
		return NULL;

	struct thread *thread = thread_current;

	if (likely(thread->process && thread->process == process.number))
		return thread;
	if (thread == &muted || thread == &failed)
		return NULL;
	runtime_call(attach, NULL);
	return own == &failed ? NULL : own;
}

static void refresh(void *argument)
{
	struct thread *thread = argument;
	uint64_t now = runtime_clock();

	if (thread->process != process.number)
		attach(NULL);
	if (now >> 32 != thread->epoch)
		begin_epoch(thread, now);
	make_room(thread);
}

/* Reads the clock if an event can be written with it. If not, mends that: try again. */
static bool is_ready(struct thread *thread, uint64_t state, uint64_t *now)
{
	*now = runtime_clock();
	if (thread->process == process.number && *now >> 32 == thread->epoch &&
	    thread_has_room(thread, state))
		return true;
	runtime_call(refresh, thread);
	return false;
}

bool thread_enter(struct thread *thread, handle_t handle, enum event_kind kind, uintptr_t position)
{
	for (;;) {
		uint64_t state = thread_state(thread), now;
		struct frame *top = thread_top(thread, state);
		uint64_t selection = 0;

		if (unlikely((uint32_t)state + 1 >= thread->capacity)) {
			runtime_call(refresh, thread);
			if (thread_depth(thread) + 1 >= thread->capacity)
				return false;
			continue;
		}
		if (runtime.filtering)
			selection = select_enter(&runtime.control->rule, top->selection,
						 handle_marks(handle));

		uint64_t rest = selection << 32 | (uint32_t)handle;

		if ((selection & SELECT_HIDDEN) || thread->stopped) {
			if (arch_commit_pair(thread->section, &thread->state, state, state + 1,
					     &thread->spare, 0, top + 1, position, rest))
				return true;
		} else if (is_ready(thread, state, &now) &&
			   thread_commit_enter(thread, state,
					       event_make(kind, event_operand(handle), now),
					       position, rest)) {
			return true;
		}
	}
}

void thread_exit(struct thread *thread, enum event_kind kind)
{
	for (;;) {
		uint64_t state = thread_state(thread), now;

		if ((uint32_t)state == 0)
			return;
		if ((thread_top(thread, state)->selection & SELECT_HIDDEN) || thread->stopped) {
			if (arch_commit(thread->section, &thread->state, state, state - 1,
					&thread->spare, 0))
				return;
		} else if (is_ready(thread, state, &now) &&
			   thread_commit_exit(thread, state, event_make(kind, 0, now))) {
			return;
		}
	}
}

/* Ends the calling thread's recording, and makes `successor` its own in its place. */
static void finish(void *successor)
{
	struct thread *thread = own;

	if (!is_stand_in(thread)) {
		while (thread->process == process.number && thread_depth(thread))
			thread_exit(thread, EVENT_ABANDON);
		sys(rseq, &thread->rseq, RSEQ_SIZE, RSEQ_FLAG_UNREGISTER, ARCH_RSEQ_SIGNATURE);
		destroy(thread);
	}
	own = successor;
}

/* Stays for the last round of destructors, since the others may call traced functions. */
static void on_thread_exit(void *argument)
{
	struct thread *thread = argument;

	if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(exit_key, thread);
		return;
	}
	is_exiting = true;
	runtime_call(finish, &unborn);
}

void thread_setup(void)
{
	const unsigned *rseq_size = lookup_anywhere("__rseq_size");

	if (rseq_size && *rseq_size)
		rseq_offset = lookup_anywhere("__rseq_offset");
	has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

void thread_cover_ring(void)
{
	if (own->ring.header)
		sys(mmap, own->ring.header, RING_SIZE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

struct thread *thread_own(void)
{
	return own;
}

void thread_lend(struct thread *parent)
{
	lender = parent;
	own = thread_current = &unborn;
}

void thread_reclaim(struct thread *parent)
{
	if (own != parent && !is_stand_in(own))
		runtime_call(finish, parent);
	own = thread_current = parent;
	lender = NULL;
}
