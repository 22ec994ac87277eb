#include "utils/record/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/event.h"
#include "utils/format/layout.h"

/* A ring that is still not there after this many tries is looked for only on thorough passes. */
#define EAGER_OPENS 100

/* A ring that cannot be read is tried again on each thorough pass, and then left to its thread. */
#define MAX_FAILED_READS 100

/* One busy thread's turn, before the others have theirs. */
#define CHUNKS_PER_TURN (RING_EVENTS / CHUNK_EVENTS)

bool drain_open(struct drain *drain, const struct datadir *datadir, struct error *error)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_EVENTS, datadir->path);

	drain->run_folder = datadir->run;
	drain->threshold =
		(struct threshold){ .control = drain->control, .run_folder = datadir->run };
	drain->limit = drain->room = drain->short_turns_from = UINT64_MAX;
	drain->codec = chunk_codec_new();
	drain->words = memory_resize(NULL, CHUNK_MAX_WORDS, sizeof(*drain->words));
	drain->fd = file_open(path, O_RDWR | O_CREAT | O_EXCL);
	return drain->fd >= 0 || error_set(error, "cannot create %s: %s", path, strerror(errno));
}

static void close_thread(struct drain_thread *thread)
{
	ring_reader_close(&thread->ring);
	free(thread->stack.items);
}

void drain_close(struct drain *drain)
{
	array_for_each(thread, &drain->threads)
		close_thread(thread);
	free(drain->threads.items);
	free(drain->process_events.items);
	threshold_free(&drain->threshold);
	free(drain->words);
	chunk_codec_free(drain->codec);
	if (drain->fd >= 0)
		close(drain->fd);
}

/* Going backwards, an entry is still open if it takes the balance to a new high, which is rare. */
static void follow_stack(struct drain *drain, struct drain_thread *thread, const uint64_t *events,
			 size_t count)
{
	/* Added up, these count the calls in their high half and the change of depth in the low. */
	static const int64_t steps[EVENT_KIND_MASK + 1] = {
		((int64_t)1 << 32) + 1, 1, 1, 1, -1, -1, -1, -1
	};
	uint32_t *end = array_reserve(&thread->stack, thread->stack.count + count) +
			thread->stack.count + count;
	int32_t opened = 0;
	int64_t sum = 0;

	for (size_t i = count; i--;) {
		sum += steps[event_kind(events[i])];
		if (__builtin_expect((int32_t)sum > opened, 0))
			end[-++opened] = (uint32_t)events[i];
	}

	size_t closed = (size_t)(opened - (int32_t)sum);

	thread->stack.count -= MIN(closed, thread->stack.count);
	memmove(thread->stack.items + thread->stack.count, end - opened,
		(size_t)opened * sizeof(*end));
	thread->stack.count += (size_t)opened;
	drain->calls += (uint64_t)(sum - (int32_t)sum) >> 32;
}

static bool append(struct drain *drain, const struct chunk_header *header, bool frees_space)
{
	size_t size;
	const void *chunk = chunk_encode(drain->codec, header, drain->words, &size);

	if (chunk && header->span && drain->size + size > drain->limit) {
		drain->is_full = true;
		return false;
	}
	if (!chunk)
		drain->write_error = ENOMEM;
	else if (!frees_space && size > drain->room)
		drain->write_error = ENOSPC;
	else if (!file_write(drain->fd, chunk, size))
		drain->write_error = errno;
	/* Readers ignore a torn chunk at the end, whose events are still in the ring. */
	if (drain->write_error)
		return false;
	drain->size += size;
	drain->room -= MIN(size, drain->room);
	return true;
}

void drain_retry(struct drain *drain)
{
	if (drain->write_error && ftruncate(drain->fd, (off_t)drain->size) == 0 &&
	    lseek(drain->fd, (off_t)drain->size, SEEK_SET) >= 0)
		drain->write_error = 0;
}

/* The header of a chunk that has no events yet. */
static struct chunk_header begin_chunk(const struct drain_thread *thread, uint32_t flags)
{
	bool is_deep = thread->stack.count > CHUNK_MAX_OPEN;

	return (struct chunk_header){
		.thread = thread->ring.header->thread,
		.first = thread->ring.header->tail,
		.open = is_deep ? 0 : (uint32_t)thread->stack.count,
		.epoch = thread->epoch,
		.flags = flags | (is_deep ? CHUNK_DEEP : 0),
		.pace = thread->ring.header->pace,
		.first_ticks = thread->last,
		.last_ticks = thread->last,
		.alive_ticks = thread->alive,
	};
}

static void put_open_frames(struct drain *drain, const struct drain_thread *thread,
			    const struct chunk_header *header)
{
	for (uint32_t i = 0; i < header->open; i++)
		drain->words[i] = event_make(EVENT_INHERIT, event_operand(thread->stack.items[i]),
					     header->first_ticks);
}

/*
 * Gives back the disk that spilled events took, once they are in chunks. The thread moves the spill
 * area only when the tail has passed all of it, so this is safe only while some are left.
 */
static void free_spilled(struct drain *drain, struct drain_thread *thread)
{
	const struct ring_header *ring = thread->ring.header;
	AUTO_CLOSE int fd = ring->tail < ring->spilled ? file_open(thread->ring.path, O_RDWR) : -1;
	struct stat before, after;

	if (fd < 0)
		return;
	if (ring->tail > ring->spill_base && fstat(fd, &before) == 0 &&
	    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, RING_SIZE,
		      (off_t)((ring->tail - ring->spill_base) * sizeof(uint64_t))) == 0 &&
	    fstat(fd, &after) == 0 && after.st_blocks < before.st_blocks)
		drain->room += MIN((uint64_t)(before.st_blocks - after.st_blocks) * S_BLKSIZE,
				   UINT64_MAX - drain->room);
}

static bool write_chunk(struct drain *drain, struct drain_thread *thread, uint32_t span,
			uint32_t flags)
{
	struct chunk_times times = { .epoch = thread->epoch };
	struct chunk_header header = begin_chunk(thread, flags);
	uint64_t *events = drain->words + header.open;

	errno = 0;
	if (span && !ring_reader_read(&thread->ring, header.first, events, span)) {
		thread->read_error = errno ? errno : EIO;
		thread->failed_reads++;
		return false;
	}
	if (span)
		thread->failed_reads = 0;
	chunk_times_add(&times, events, span);
	header.span = header.count = span;
	header.epoch = times.epoch;
	header.first_ticks = times.first ? times.first : thread->last;
	header.last_ticks = times.first ? times.last : thread->last;
	put_open_frames(drain, thread, &header);
	if (drain->tally)
		tally_add(drain->tally, events, span);
	if (drain->threshold.ticks)
		header.count = (uint32_t)threshold_apply(&drain->threshold, header.thread.process,
							 events, span);
	if (!append(drain, &header, !span || header.first < thread->ring.header->spilled))
		return false;
	follow_stack(drain, thread, events, header.count);
	if (header.thread.process <= drain->control->processes)
		*array_at(&drain->process_events, header.thread.process) += span;
	thread->epoch = times.epoch;
	thread->last = header.last_ticks;
	thread->ring.header->tail = header.first + span;
	free_spilled(drain, thread);
	return true;
}

void drain_restate_stacks(struct drain *drain)
{
	array_for_each(thread, &drain->threads)
		if (!drain->write_error && thread->ring.header && thread->ring.header->tail)
			write_chunk(drain, thread, 0, 0);
}

bool drain_end_copy(struct drain *drain, int fd)
{
	array_for_each(thread, &drain->threads) {
		if (!thread->ring.header || thread->failed_reads || thread->is_cut_off)
			continue;

		struct chunk_header header = begin_chunk(thread, CHUNK_LAST);
		size_t size;

		put_open_frames(drain, thread, &header);

		const void *chunk = chunk_encode(drain->codec, &header, drain->words, &size);

		if (!chunk || !file_write(fd, chunk, size))
			return false;
	}
	return true;
}

/*
 * The thread goes on, but the trace says that its events end here. The ring stays while the thread
 * may use it, as it has yet to close its frames, and would take a missing file for a failure.
 */
static void cut_off(struct drain *drain, struct drain_thread *thread)
{
	struct chunk_header header = begin_chunk(thread, CHUNK_LAST);

	header.thread.stopped = true;
	header.open = 0;
	thread->is_cut_off = append(drain, &header, true);
	if (thread->is_cut_off && thread->ring.header->spilled &&
	    truncate(thread->ring.path, RING_SIZE) != 0)
		unlink(thread->ring.path);
}

static bool open_ring(struct drain *drain, struct drain_thread *thread, enum drain_effort effort)
{
	if (thread->ring.header)
		return true;
	if (thread->failed_opens >= EAGER_OPENS && effort == DRAIN_FULL_CHUNKS)
		return false;
	if (!ring_reader_open(&thread->ring, drain->run_folder, thread->number, true)) {
		thread->failed_opens++;
		return false;
	}
	drain->threads_opened++;
	return true;
}

/* For a ring that is cut off, so that nothing in it will be read. */
static bool remove_if_unused(const struct drain *drain, struct drain_thread *thread,
			     enum drain_effort effort)
{
	bool is_last_pass = effort == DRAIN_EVERYTHING && drain->control->recorder == RECORDER_GONE;

	if (!is_last_pass && !ring_is_finished(thread->ring.header))
		return false;
	unlink(thread->ring.path);
	return true;
}

/* For a thread that cannot do it itself. Returns 0 or -errno. */
static int grow_ring(const struct drain *drain, const struct drain_thread *thread)
{
	if (drain->room < RING_SIZE)
		return -ENOSPC;

	AUTO_CLOSE int fd = file_open(thread->ring.path, O_RDWR);

	return fd < 0 ? -errno : -posix_fallocate(fd, 0, RING_SIZE);
}

/* Returns whether the thread is over and done with. */
static bool visit(struct drain *drain, struct drain_thread *thread, enum drain_effort effort,
		  bool *busy)
{
	struct ring_header *ring = thread->ring.header;

	if (ring->pin_request) {
		drain->pin(drain->context, ring->thread.process);
		ring->pin_request = 0;
	}
	if (ring->growth_request > 0)
		ring->growth_request = grow_ring(drain, thread);

	if (drain->is_full) {
		if (!thread->is_cut_off)
			cut_off(drain, thread);
		return thread->is_cut_off && remove_if_unused(drain, thread, effort);
	}
	if (thread->failed_reads == MAX_FAILED_READS) {
		drain->dropped_error = thread->read_error;
		return true;
	}
	if (thread->failed_reads && effort == DRAIN_FULL_CHUNKS)
		return false;

	bool finished = effort != DRAIN_FULL_CHUNKS && ring_is_finished(ring);
	bool take_all = finished || effort == DRAIN_EVERYTHING;
	uint64_t left = ring_reader_end(&thread->ring) - ring->tail;

	if (effort != DRAIN_FULL_CHUNKS && !finished && ring->is_watched)
		thread->alive = drain->now;
	for (unsigned turn = 0;
	     left >= CHUNK_EVENTS &&
	     (take_all || turn < (drain->size < drain->short_turns_from ? CHUNKS_PER_TURN : 1));
	     turn++, left -= CHUNK_EVENTS) {
		if (!write_chunk(drain, thread, CHUNK_EVENTS, 0))
			return false;
		*busy = true;
	}
	if (!take_all || !write_chunk(drain, thread, (uint32_t)left, finished ? CHUNK_LAST : 0))
		return false;
	if (finished)
		unlink(thread->ring.path);
	return finished;
}

static void number_threads(struct drain *drain)
{
	while (drain->threads_numbered < drain->control->threads)
		array_add(&drain->threads)->number = ++drain->threads_numbered;
}

void drain_find_threads(struct drain *drain)
{
	number_threads(drain);
	array_for_each(thread, &drain->threads)
		open_ring(drain, thread, DRAIN_FINISHED_THREADS);
}

bool drain_pass(struct drain *drain, enum drain_effort effort)
{
	int read_error = 0;
	bool busy = false;
	size_t kept = 0;

	number_threads(drain);
	array_for_each(thread, &drain->threads) {
		if (!drain->write_error && open_ring(drain, thread, effort) &&
		    visit(drain, thread, effort, &busy)) {
			close_thread(thread);
			continue;
		}
		read_error = thread->failed_reads ? thread->read_error : read_error;
		drain->threads.items[kept++] = *thread;
	}
	drain->threads.count = kept;
	drain->error = drain->write_error;
	if (!drain->error && effort == DRAIN_EVERYTHING)
		drain->error = read_error ? read_error : drain->dropped_error;
	return busy;
}
