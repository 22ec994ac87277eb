#include "libmcount/core/ring.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/statfs.h>

#include "libmcount/core/process.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/core/thread_names.h"
#include "libmcount/os/descriptor.h"
#include "libmcount/os/watch.h"

/* The file grows during the first lap, so that a short thread takes little disk. */
#define FIRST_SLOTS 512u
#define GROWTH 4u

/* A sleeping recorder is woken once this many events wait for it. */
#define WAKE_EVENTS (RING_EVENTS / 8)

/* How far past the size limit a thread may spill, since the recorder may only be behind. */
#define SPILL_ALLOWANCE ((uint64_t)256 << 20)

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, from Linux 5.14 */

#define WAIT_STEP_US 50
#define DRAIN_WAIT_STEPS 500
#define PIN_WAIT_STEPS 2000

/* Some seconds. This wait is for a thread that has no other way to keep its events. */
#define LAST_WAIT_STEPS 30000

static size_t file_size(uint32_t slots)
{
	return RING_HEADER_SIZE + slots * sizeof(uint64_t);
}

static bool recorder_is(enum recorder_state state)
{
	return atomic_load(&recording.control->recorder) == state;
}

/*
 * Keeps the disk reserve free, in case the recorder, which also checks, is gone. A write into the
 * reserve stops the recording, but is still made, so that the thread can close its frames.
 */
static long check_disk(int fd, size_t wanted)
{
	struct statfs disk = { 0 };

	if (sys(fstatfs, fd, &disk) != 0 || !disk.f_blocks)
		return 0;

	uint64_t available = disk.f_bavail * (uint64_t)disk.f_frsize;

	if (available < recording.control->disk_reserve + wanted)
		control_pause(recording.control, PAUSE_DISK, runtime_clock());
	return available < recording.control->disk_reserve / 2 ? -ENOSPC : 0;
}

static long allocate(const struct ring *ring, int fd, size_t from, size_t to)
{
	long result = check_disk(fd, to - from);

	return result < 0 ? result : run_folder_allocate(BROKER_RING, ring->number, fd, from, to);
}

static long create_file(void *argument)
{
	struct ring *ring = argument;
	int fd = run_folder_open(BROKER_RING, ring->number, true);

	if (fd < 0)
		return fd;

	long result = allocate(ring, fd, 0, file_size(FIRST_SLOTS));

	if (result == 0)
		result = sys_map_file(fd, RING_SIZE, (void **)&ring->header);
	sys(close, fd);
	return result;
}

static long create(struct ring *ring, int32_t tid)
{
	uint32_t number = atomic_fetch_add(&recording.control->threads, 1) + 1;

	*ring = (struct ring){ .number = number, .allocated = FIRST_SLOTS };

	long result = descriptor_run(create_file, ring);
	struct ring_header *header = ring->header;

	if (!header)
		return result;
	header->thread.number = number;
	header->thread.process = process.number;
	header->thread.pid = process_own_pid();
	header->thread.tid = tid;
	header->thread.origin = thread_origin();
	return 0;
}

void ring_own(struct ring *ring)
{
	watch_begin(ring->header);
	thread_names_open(&ring->header->thread);
	atomic_store_explicit(&ring->header->magic, RING_MAGIC, memory_order_release);
}

long ring_create(struct ring *ring)
{
	long result = create(ring, (int32_t)sys(gettid));

	if (ring->header)
		ring_own(ring);
	return result;
}

/* The thread is taken to be alive, since it could hardly end without an event. */
long ring_create_for(struct ring *ring, int32_t tid)
{
	long result = create(ring, tid);
	struct ring_header *header = ring->header;

	if (!header)
		return result;
	thread_names_read(&header->thread);
	header->watches[RING_WATCH_THREAD].owner = FUTEX_TID_MASK;
	header->is_watched = true;
	atomic_store_explicit(&header->magic, RING_MAGIC, memory_order_release);
	return 0;
}

static long grow(void *argument)
{
	struct ring *ring = argument;
	uint32_t slots = ring->allocated * GROWTH;
	int fd = run_folder_open(BROKER_RING, ring->number, false);

	if (fd < 0)
		return fd;
	if (slots > RING_EVENTS)
		slots = RING_EVENTS;

	long result = allocate(ring, fd, file_size(ring->allocated), file_size(slots));

	sys(close, fd);
	if (result == 0)
		ring->allocated = slots;
	return result;
}

/*
 * Whether a thread that has failed to write its file should wait one more step for the recorder.
 * The recorder is not under the program's limits or filters, but has no cure for a full disk.
 */
static bool may_wait(long failure, int step)
{
	if (failure == -ENOSPC || step == LAST_WAIT_STEPS || recording.control->is_unattended ||
	    (recording.control->paused & PAUSE_FOR_GOOD))
		return false;
	if (step == 0)
		recording_wake_recorder();
	sys_sleep(WAIT_STEP_US);
	return true;
}

static long grow_somehow(struct ring *ring)
{
	long result = descriptor_run(grow, ring);

	if (result == 0 || result == -ENOSPC)
		return result;
	ring->header->growth_request = 1;
	for (int step = 0; ring->header->growth_request > 0 && may_wait(result, step); step++)
		;
	if (ring->header->growth_request)
		return result;
	ring->allocated = RING_EVENTS;
	return 0;
}

/* Returns the number of the first event that has been neither drained nor spilled. */
static uint64_t first_unsaved(const struct ring_header *header)
{
	uint64_t tail = atomic_load(&header->tail);
	uint64_t spilled = atomic_load(&header->spilled);

	return tail > spilled ? tail : spilled;
}

struct spill {
	struct ring *ring;
	uint64_t from;
};

/* Copies the slots of a full ring, from `from` to their physical end, to the spill area. */
static long spill(void *argument)
{
	const struct spill *request = argument;
	struct ring *ring = request->ring;
	struct ring_header *header = ring->header;
	uint64_t from = request->from;
	uint32_t count = RING_EVENTS - (uint32_t)(from % RING_EVENTS);
	int fd = run_folder_open(BROKER_RING, ring->number, false);

	if (fd < 0)
		return fd;
	if (from > atomic_load(&header->spilled))
		atomic_store(&header->spill_base, from);

	uint64_t offset = RING_SIZE + (from - atomic_load(&header->spill_base)) * sizeof(uint64_t);
	uint64_t limit = recording.control->size_limit;
	long result = limit && offset - RING_SIZE > limit + SPILL_ALLOWANCE
			      ? -EFBIG
			      : check_disk(fd, count * sizeof(uint64_t));

	if (result == 0)
		result = sys_write_at(fd, ring_slot(header, (uint32_t)from),
				      count * sizeof(uint64_t), offset);

	sys(close, fd);
	if (result == 0)
		atomic_store(&header->spilled, from + count);
	return result;
}

/* Gives the recorder time to drain a full ring. A stalled recorder is waited for only once. */
static void wait_for_recorder(struct ring *ring, uint64_t unsaved)
{
	uint64_t tail = atomic_load(&ring->header->tail);

	if (recorder_is(RECORDER_GONE) || ring->stalled_at == tail + 1)
		return;
	recording_wake_recorder();
	for (int step = 0; step < DRAIN_WAIT_STEPS; step++) {
		if (first_unsaved(ring->header) != unsaved)
			return;
		sys_sleep(WAIT_STEP_US);
	}
	ring->stalled_at = tail + 1;
}

/*
 * During the first lap. Returns how many slots are ready from `head` on. To fault their pages in
 * here is cheaper than one by one, and is timed as the tracer's own work.
 */
static long touch(struct ring *ring, uint32_t head)
{
	uint32_t end = MIN(head - head % WAKE_EVENTS + WAKE_EVENTS, ring->allocated);
	size_t from = file_size(head) & -arch_page_size();

	if (head == ring->touched && head)
		sys(madvise, (char *)ring->header + from, file_size(end) - from, POPULATE_WRITE);
	ring->touched = end;
	return end - head;
}

long ring_make_room(struct ring *ring, uint32_t head)
{
	uint64_t unsaved = first_unsaved(ring->header);
	uint32_t waiting = head - (uint32_t)unsaved;

	if (waiting >= WAKE_EVENTS && recorder_is(RECORDER_ASLEEP))
		recording_wake_recorder();
	if (ring->allocated < RING_EVENTS) {
		long result = head < ring->allocated ? 0 : grow_somehow(ring);

		if (result < 0)
			return result;
	}
	if (head < ring->allocated && !ring->has_lapped)
		return touch(ring, head);
	ring->has_lapped = true;
	if (waiting == RING_EVENTS) {
		wait_for_recorder(ring, unsaved);

		long result = first_unsaved(ring->header) == unsaved
				      ? descriptor_run(spill, &(struct spill){ ring, unsaved })
				      : 0;

		for (int step = 0; result < 0 && first_unsaved(ring->header) == unsaved; step++)
			if (!may_wait(result, step))
				return result;
	}
	return RING_EVENTS - (head - (uint32_t)first_unsaved(ring->header));
}

void ring_pin_modules(struct ring *ring)
{
	if (!ring->header)
		return;
	atomic_store(&ring->header->pin_request, 1);
	recording_wake_recorder();
	for (int step = 0; atomic_load(&ring->header->pin_request) && !recorder_is(RECORDER_GONE);
	     step++) {
		/* Mark it gone, so that later processes do not wait. A live one undoes this. */
		if (step == PIN_WAIT_STEPS) {
			atomic_store(&recording.control->recorder, RECORDER_GONE);
			return;
		}
		sys_sleep(WAIT_STEP_US);
	}
}

void ring_close(struct ring *ring)
{
	if (!ring->header)
		return;
	thread_names_close(&ring->header->thread);
	watch_end(ring->header);
	sys(munmap, ring->header, RING_SIZE);
	ring->header = NULL;
}
