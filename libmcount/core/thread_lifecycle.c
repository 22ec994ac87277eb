#include "libmcount/core/thread_lifecycle.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "libmcount/core/pause.h"
#include "libmcount/core/rseq.h"
#include "libmcount/core/sync.h"

#define FIRST_CAPACITY ((size_t)2 * THREAD_STRIDE)
#define THREAD_MAPPING_SIZE (sizeof(struct thread) + FIRST_CAPACITY * sizeof(struct frame))

static struct frame no_frames[1];
static struct thread unborn = { .key = THREAD_CLOSED, .frames = no_frames };
static struct thread muted = { .key = THREAD_CLOSED, .frames = no_frames };
static struct thread failed = { .key = THREAD_CLOSED, .frames = no_frames };

THREAD_LOCAL struct thread *thread_current = &unborn;
static THREAD_LOCAL struct thread *own = &unborn; /* thread_current, except while muted */
static THREAD_LOCAL struct thread *lender;	  /* in a vfork child, the parent's thread */

static THREAD_LOCAL uint64_t exec_ticks; /* of the vfork child's latest exec, or 0 */
static THREAD_LOCAL bool is_exiting;

/* Two lists: those that are not on offer yet, and under the process lock those that are. */
static struct thread *preparing, *prepared;
THREAD_LOCAL bool thread_was_prepared;

static pthread_key_t exit_key;
static bool has_exit_key;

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

bool thread_is_settled(void)
{
	return !lender && !is_exiting;
}

enum thread_origin thread_origin(void)
{
	return lender	    ? THREAD_ORIGIN_VFORK
	       : is_exiting ? THREAD_ORIGIN_STRAGGLER
			    : THREAD_ORIGIN_NEW;
}

static bool is_stand_in(const struct thread *thread)
{
	return thread->frames == no_frames;
}

static struct frame *first_frames(struct thread *thread)
{
	return (struct frame *)(thread + 1);
}

/* Whether this process made the ring, in any recording, and did not inherit it through fork. */
static bool has_own_ring(const struct thread *thread)
{
	return process.first_serial && thread->process >= process.first_serial;
}

static void destroy(struct thread *thread)
{
	if (has_own_ring(thread))
		ring_close(&thread->ring);
	if (thread->frames != first_frames(thread))
		sys(munmap, thread->frames, thread->capacity * sizeof(struct frame));
	sys(munmap, thread, THREAD_MAPPING_SIZE);
}

/*
 * glibc may call an instrumented free() after a thread's last destructor. We are never told when
 * such a straggler ends, so each new straggler frees those that have ended.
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

static struct thread *allocate(void)
{
	struct thread *thread = sys_map(THREAD_MAPPING_SIZE);

	if (!thread) {
		process_gap("out of memory; a thread's calls are left out", 0);
		return NULL;
	}

	/* The kernel merges adjacent mappings, and could give a nearly idle thread a huge page. */
	sys(madvise, thread, THREAD_MAPPING_SIZE, MADV_NOHUGEPAGE);
	thread->frames = first_frames(thread);
	thread->capacity = FIRST_CAPACITY;
	return thread;
}

static struct thread *create(void)
{
	struct thread *thread = allocate();

	if (!thread)
		return &failed;
	thread->generation = pause_generation;
	rseq_attach(thread, lender != NULL);
	if (!lender) {
		if (is_exiting)
			add_straggler(thread);
		else if (has_exit_key)
			pthread_setspecific(exit_key, thread);
	} else if (thread_reserve_frames(thread, thread_depth(lender))) {
		thread->state = thread_depth(lender);
		memcpy(thread->frames, lender->frames, (thread->state + 1) * sizeof(struct frame));
	}
	return thread;
}

void thread_leave_recording(void)
{
	if (is_stand_in(own))
		return;
	if (has_own_ring(own))
		ring_close(&own->ring);
	own->ring.header = NULL;
	own->state = own->process = own->room_end = 0;
	thread_renew_key(own);
}

static void destroy_prepared(void)
{
	process_lock();

	struct thread *list = prepared;

	prepared = NULL;
	process_unlock();
	for (struct thread *next; list; list = next) {
		next = list->next;
		destroy(list);
	}
}

struct thread *thread_prepare(int32_t tid)
{
	destroy_prepared();

	struct thread *thread = allocate();

	if (!thread)
		return NULL;
	thread->tid = tid;
	thread->section = &thread->spare;
	thread->generation = thread_generation;
	thread->next = preparing;
	preparing = thread;
	thread_begin_ring(thread, runtime_clock());
	return thread;
}

/* The generation that is about to begin sends each thread to look for its own. */
void thread_offer_prepared(void)
{
	for (struct thread *thread = preparing; thread; thread = thread->next)
		thread->generation = thread_generation + 1;
	if (preparing)
		__atomic_store_n(&prepared, preparing, __ATOMIC_RELEASE);
	preparing = NULL;
}

bool thread_may_be_prepared(void)
{
	return __atomic_load_n(&prepared, __ATOMIC_RELAXED) && thread_is_settled();
}

static struct thread *unlink_prepared(int32_t tid)
{
	struct thread **link = &prepared;

	process_lock();
	while (*link && ((*link)->tid != tid || (*link)->process != process.serial))
		link = &(*link)->next;

	struct thread *found = *link;

	if (found)
		*link = found->next;
	process_unlock();
	return found;
}

/* An interrupted hook may still point at the thread's own structure, so that one is kept. */
void thread_take_prepared(void)
{
	struct thread *given = unlink_prepared((int32_t)sys(gettid));

	if (!given)
		return;
	if (own == &unborn)
		own = create();
	thread_leave_recording();
	if (own != &failed && !given->stopped && thread_reserve_frames(own, thread_depth(given))) {
		memcpy(own->frames, given->frames,
		       (thread_depth(given) + 1) * sizeof(struct frame));
		own->ring = given->ring;
		own->state = given->state;
		own->room_end = given->room_end;
		own->hidden = 0;
		own->sampled = given->sampled;
		own->generation = given->generation;
		own->epoch = given->epoch;
		own->process = given->process;
		own->stopped = false;
		given->ring.header = NULL;
		ring_own(&own->ring);
		thread_renew_key(own);
		thread_was_prepared = true;
	}
	destroy(given);
}

static void attach(void)
{
	process_begin();
	if (thread_may_be_prepared())
		thread_take_prepared();
	if (own == &unborn) {
		own = create();
		if (own != &failed)
			thread_begin_ring(own, runtime_clock());
	} else if (own != &failed && own->process != process.serial) {
		if (has_own_ring(own))
			thread_leave_recording();
		thread_begin_ring(own, own->process ? process.start : runtime_clock());
	}
}

struct thread *thread_attach_muted(void)
{
	attach();
	return own == &failed ? NULL : own;
}

struct thread *thread_attach(void)
{
	if (unlikely(!recording.control) && !runtime_start())
		return NULL;

	struct thread *thread = thread_current;

	if (likely(thread->process && thread->process == process.serial))
		return thread;
	if (thread == &muted || thread == &failed || recording_is_over())
		return NULL;
	runtime_run(attach);
	return own == &failed ? NULL : own;
}

/* A Python frame that began before the hooks has returned unseen. */
static enum event_kind last_exit_of(const struct frame *frame)
{
	return !lender && (frame->function & FRAME_TYPES) == (FRAME_PYTHON | FRAME_DOUBTFUL)
		       ? EVENT_RETURN
		       : EVENT_ABANDON;
}

/* Ends the calling thread's recording, and makes `successor` its struct thread. */
static void finish(void *successor)
{
	struct thread *thread = own;

	if (!is_stand_in(thread)) {
		pause_close_frames(thread);
		/* A vfork child's new program may have begun before the parent gets here. */
		if (lender && exec_ticks)
			thread_abandon(thread, exec_ticks);
		while (thread->process == process.serial && thread_depth(thread))
			thread_exit(thread, last_exit_of(thread_top(thread, thread_state(thread))));
		rseq_detach(thread);
		destroy(thread);
	}
	own = successor;
}

/* Re-arms itself until the last round of destructors, since others may call traced functions. */
static void on_thread_exit(void *argument)
{
	struct thread *thread = argument;

	if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(exit_key, thread);
		return;
	}
	sync_tell(SYNC_END, 0);
	is_exiting = true;
	runtime_call(finish, &unborn);
}

void thread_setup(void)
{
	rseq_setup();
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
	exec_ticks = 0;
	own = thread_current = &unborn;
}

void thread_note_exec(void)
{
	exec_ticks = runtime_clock();
}

void thread_stop_child_clock(uint64_t ticks)
{
	runtime_child_clock_stopped_at = ticks;
	thread_mute();
}

void thread_reclaim(struct thread *parent)
{
	if (runtime_child_clock_stopped_at) {
		runtime_child_clock_stopped_at = 0;
		thread_unmute();
	}
	if (own != parent && !is_stand_in(own))
		runtime_call(finish, parent);
	own = thread_current = parent;
	lender = NULL;
}
