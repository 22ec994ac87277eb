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

/* Events stay in their ring while the sieve holds them, where readers find them, up to so many. */
#define MAX_HELD_IN_RING ((uint64_t)3 * CHUNK_EVENTS)

bool drain_open(struct drain *drain, const struct datadir *datadir, struct error *error)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_EVENTS, datadir->path);

	drain->run_folder = datadir->run;
	drain->limit = drain->room = drain->short_turns_from = UINT64_MAX;
	drain->codec = chunk_codec_new();
	drain->words = memory_resize(NULL, CHUNK_MAX_WORDS, sizeof(*drain->words));
	drain->fd = file_open(path, O_RDWR | O_CREAT | O_EXCL);
	return drain->fd >= 0 || error_set(error, "cannot create %s: %s", path, strerror(errno));
}

static void close_thread(struct drain_thread *thread)
{
	ring_reader_close(&thread->ring);
	sieve_free(thread->sieve);
	free(thread->stack.items);
}

void drain_close(struct drain *drain)
{
	array_for_each(thread, &drain->threads)
		close_thread(thread);
	free(drain->threads.items);
	free(drain->process_events.items);
	free(drain->words);
	chunk_codec_free(drain->codec);
	if (drain->fd >= 0)
		close(drain->fd);
}

/*
 * Returns the number of calls. Going backwards, an entry is still open if it takes the balance to a
 * new high, which is rare.
 */
static uint64_t follow_stack(struct drain_thread *thread, const uint64_t *events, size_t count)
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
	return (uint64_t)(sum - (int32_t)sum) >> 32;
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
		.first = thread->stored,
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

/* Lets the thread write over the events that are stored, or else held in memory. */
static void move_tail(struct drain *drain, struct drain_thread *thread)
{
	uint64_t tail = thread->stored;

	if (sieve_drops(thread->sieve) && thread->sieve->end - tail > MAX_HELD_IN_RING)
		tail = thread->sieve->end;
	if (tail <= thread->ring.header->tail)
		return;
	thread->ring.header->tail = tail;
	free_spilled(drain, thread);
}

static bool note_read(struct drain_thread *thread, bool has_succeeded)
{
	if (!has_succeeded)
		thread->read_error = errno ? errno : EIO;
	thread->failed_reads = has_succeeded ? 0 : thread->failed_reads + 1;
	return has_succeeded;
}

/* For a chunk whose `count` events are in place. */
static void complete_chunk(struct drain *drain, const struct drain_thread *thread,
			   struct chunk_header *header)
{
	struct chunk_times times = { .epoch = thread->epoch };

	chunk_times_add(&times, drain->words + header->open, header->count);
	header->epoch = times.epoch;
	header->first_ticks = times.first ? times.first : thread->last;
	header->last_ticks = times.first ? times.last : thread->last;
	put_open_frames(drain, thread, header);
}

static void sift_chunk(struct drain *drain, struct sieve *sieve, struct sieve_cursor *cursor,
		       struct chunk_header *header)
{
	header->count =
		(uint32_t)sieve_give(sieve, cursor, header->span, drain->words + header->open);
	header->span = (uint32_t)(cursor->position - header->first);
}

/* Returns the number of calls in the chunk. */
static uint64_t pass_chunk(const struct drain *drain, struct drain_thread *thread,
			   const struct chunk_header *header)
{
	thread->epoch = header->epoch;
	thread->last = header->last_ticks;
	thread->stored = header->first + header->span;
	return follow_stack(thread, drain->words + header->open, header->count);
}

/* With a sieve, it may take less than a full chunk's `span`. */
static bool write_chunk(struct drain *drain, struct drain_thread *thread, uint32_t span,
			uint32_t flags)
{
	struct chunk_header header = begin_chunk(thread, flags);
	uint64_t *events = drain->words + header.open;
	bool is_sifted = span && sieve_drops(thread->sieve);
	struct sieve_cursor cursor;

	errno = 0;
	header.span = header.count = span;
	if (is_sifted) {
		cursor = thread->sieve->cursor;
		sift_chunk(drain, thread->sieve, &cursor, &header);
	} else if (span && !note_read(thread, ring_reader_read(&thread->ring, header.first, events,
							       span))) {
		return false;
	}
	complete_chunk(drain, thread, &header);
	if (drain->tally)
		tally_add(drain->tally, events, header.count);
	if (drain->threshold.ticks)
		header.count = (uint32_t)threshold_apply(&drain->threshold, header.thread.process,
							 events, header.count);
	if (!append(drain, &header, !span || header.first < thread->ring.header->spilled))
		return false;
	drain->calls += pass_chunk(drain, thread, &header);
	if (header.thread.process <= drain->control->processes)
		*array_at(&drain->process_events, header.thread.process) += header.span;
	if (is_sifted)
		sieve_commit(thread->sieve, &cursor);
	move_tail(drain, thread);
	return true;
}

void drain_restate_stacks(struct drain *drain)
{
	array_for_each(thread, &drain->threads)
		if (!drain->write_error && thread->stored)
			write_chunk(drain, thread, 0, 0);
}

void drain_find_overdue(struct drain *drain, uint64_t before)
{
	array_for_each(thread, &drain->threads)
		if (thread->sieve)
			watcher_find_overdue(thread->sieve->watcher, before);
}

/* `thread` is a copy, as the original has yet to store these events. */
static bool end_copy(struct drain *drain, struct drain_thread *thread, int fd)
{
	struct sieve *sieve = sieve_drops(thread->sieve) ? thread->sieve : NULL;
	struct sieve_cursor cursor = sieve ? sieve->cursor : (struct sieve_cursor){ 0 };

	for (uint64_t left = 1; left;) {
		left = sieve ? sieve->end - thread->stored : 0;

		struct chunk_header header = begin_chunk(thread, left ? 0 : CHUNK_LAST);
		size_t size;

		header.span = (uint32_t)MIN(left, CHUNK_EVENTS);
		if (left)
			sift_chunk(drain, sieve, &cursor, &header);
		complete_chunk(drain, thread, &header);

		const void *chunk = chunk_encode(drain->codec, &header, drain->words, &size);

		if (!chunk || !file_write(fd, chunk, size))
			return false;
		pass_chunk(drain, thread, &header);
	}
	return true;
}

bool drain_end_copy(struct drain *drain, int fd)
{
	array_for_each(thread, &drain->threads) {
		if (!thread->ring.header || thread->failed_reads || thread->is_cut_off)
			continue;

		struct drain_thread copy = *thread;

		copy.stack = (number_array){ 0 };
		array_append(&copy.stack, thread->stack.items, thread->stack.count);

		bool is_copied = end_copy(drain, &copy, fd);

		free(copy.stack.items);
		if (!is_copied)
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
	if (drain->triggers)
		thread->sieve = sieve_new(drain->triggers, &thread->ring.header->thread);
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

static bool is_seen_to_end(const struct drain_thread *thread, enum drain_effort effort)
{
	return effort != DRAIN_FULL_CHUNKS && ring_is_finished(thread->ring.header);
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

	bool has_ended = drain->triggers ? thread->has_ended : is_seen_to_end(thread, effort);
	uint64_t end = thread->sieve ? sieve_ready(thread->sieve) : ring_reader_end(&thread->ring);
	bool finished = has_ended && (!thread->sieve || end == thread->goal);
	bool take_all = finished || effort == DRAIN_EVERYTHING;

	if (effort != DRAIN_FULL_CHUNKS && !has_ended && ring->is_watched)
		thread->alive = drain->now;
	for (unsigned turn = 0;
	     end - thread->stored >= CHUNK_EVENTS &&
	     (take_all || turn < (drain->size < drain->short_turns_from ? CHUNKS_PER_TURN : 1));
	     turn++) {
		if (!write_chunk(drain, thread, CHUNK_EVENTS, 0))
			return false;
		*busy = true;
	}

	uint64_t left = end - thread->stored;

	/* Readers of a live trace go on in the ring, which they cannot from inside a dropped frame.
	 */
	take_all |= thread->sieve && thread->sieve->cursor.nesting && left && left < CHUNK_EVENTS;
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

/* Returns whether the rings are worth reading now. */
static bool set_goals(struct drain *drain, enum drain_effort effort)
{
	bool is_due = effort != DRAIN_FULL_CHUNKS;

	array_for_each(thread, &drain->threads) {
		if (!open_ring(drain, thread, effort))
			continue;
		thread->has_ended |= is_seen_to_end(thread, effort);
		thread->goal = ring_reader_end(&thread->ring);
		is_due |= thread->goal - thread->sieve->end >= CHUNK_EVENTS;
	}
	return is_due;
}

/* Reads no further ahead of the chunks than a ring holds, unless a verdict waits for that. */
static void watch_thread(struct drain *drain, struct drain_thread *thread, bool *busy)
{
	struct sieve *sieve = thread->sieve;

	while (sieve->end < thread->goal && sieve_ready(sieve) - thread->stored < RING_EVENTS) {
		size_t count = MIN(thread->goal - sieve->end, CHUNK_EVENTS);

		errno = 0;
		if (!note_read(thread, sieve_read(sieve, &thread->ring, count, drain->words)))
			return;
		*busy |= count == CHUNK_EVENTS;
		move_tail(drain, thread);
	}
	if (sieve->end == thread->goal && (thread->has_ended || drain->control->is_unattended))
		watcher_end(sieve->watcher, thread->has_ended ? thread->alive : drain->now);
}

/* Gives all threads' new events to the triggers. Returns whether some have had to wait. */
static bool watch_threads(struct drain *drain, enum drain_effort effort, bool *busy)
{
	uint64_t horizon = drain->now;
	bool is_behind = false;

	array_for_each(thread, &drain->threads) {
		if (!thread->sieve)
			continue;
		if (!thread->failed_reads || effort != DRAIN_FULL_CHUNKS)
			watch_thread(drain, thread, busy);
		if (thread->sieve->end < thread->goal)
			horizon = MIN(horizon, watcher_ticks(thread->sieve->watcher));
		is_behind |= thread->sieve->end < thread->goal && !thread->failed_reads;
	}

	/* An event may have the time of a sample that is that old. */
	horizon -= MIN(horizon, SAMPLE_OVERDUE * drain->control->sample_period);
	drain->triggers->horizon =
		drain->control->is_unattended && !is_behind ? UINT64_MAX : horizon;
	return is_behind;
}

static bool visit_threads(struct drain *drain, enum drain_effort effort)
{
	int read_error = 0;
	bool busy = false;
	size_t kept = 0;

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

bool drain_pass(struct drain *drain, enum drain_effort effort)
{
	bool busy = false;

	number_threads(drain);
	if (drain->triggers && set_goals(drain, effort))
		while (!drain->write_error && !drain->is_full &&
		       watch_threads(drain, effort, &busy) && effort == DRAIN_EVERYTHING)
			visit_threads(drain, DRAIN_FULL_CHUNKS);
	return visit_threads(drain, effort) || busy;
}
