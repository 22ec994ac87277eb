#include "utils/trace/threads.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/chunk.h"
#include "utils/format/layout.h"
#include "utils/trace/limits.h"
#include "utils/trace/rings.h"

/* A live trace's events move from rings to chunks as they are read, so a read may need retries. */
#define LIVE_TRIES 16
#define MAX_COPIED_EVENTS (32u << 20)

struct index {
	struct intern numbers; /* of threads, in the order of trace->threads */
	uint64_t offset;       /* the events file has been indexed up to here */
	size_t copied;	       /* how many events have been copied out of rings */
	uint64_t *events;      /* room for one chunk's events */
};

void threads_note_loss(struct gaps *gaps, const struct trace *trace, const struct thread *thread)
{
	if (!trace->is_live)
		gaps_add(gaps, thread, "some events of thread %d are damaged or missing",
			 thread->identity.tid);
}

void threads_note_missing(struct trace *trace, uint64_t count)
{
	gaps_add(&trace->gaps, NULL, "the events of %llu thread%s are missing",
		 (unsigned long long)count, count == 1 ? "" : "s");
}

/* Finds or adds the thread. NULL if the trace has too many threads. */
static struct thread *thread_of(struct trace *trace, struct intern *numbers,
				const struct thread_identity *identity)
{
	uint32_t index = intern_find(numbers, &identity->number, sizeof(identity->number));

	if (index != INTERN_ABSENT)
		return &trace->threads.items[index];
	if (trace->threads.count == LIMIT_THREADS) {
		gaps_add(&trace->gaps, NULL,
			 "there are more than %u threads; the rest are not read", LIMIT_THREADS);
		return NULL;
	}
	intern_add(numbers, &identity->number, sizeof(identity->number));
	*array_add(&trace->threads) =
		(struct thread){ .recording = trace->recording, .identity = *identity };
	return array_last(&trace->threads);
}

/* A later header may give a new name, or say that the thread stopped. Other ids mean damage. */
static void update_identity(struct trace *trace, struct thread *thread,
			    const struct thread_identity *later)
{
	if (later->process == thread->identity.process && later->pid == thread->identity.pid &&
	    later->tid == thread->identity.tid)
		thread->identity = *later;
	else
		threads_note_loss(&trace->gaps, trace, thread);
}

static void add_times(struct thread *thread, uint64_t first, uint64_t last)
{
	if (!thread->first)
		thread->first = first;
	thread->last = MAX(thread->last, last);
}

static void add_pace(struct trace *trace, struct pace pace, uint64_t events)
{
	if (!pace.work)
		return;
	if (!trace->recording->first_pace.work)
		trace->recording->first_pace = pace;
	trace->recording->pace_sums.work += pace.work * (double)events;
	trace->recording->pace_sums.clock += pace.clock * (double)events;
	trace->recording->pace_sums.events += (double)events;
}

static void add_chunk(struct trace *trace, struct thread *thread, const struct chunk_header *header,
		      uint64_t offset)
{
	bool is_cut_before =
		trace->is_cut && !thread->chunks.count && !(header->flags & CHUNK_DEEP);

	if (header->first != thread->chunks_end && !is_cut_before)
		threads_note_loss(&trace->gaps, trace, thread);
	if (header->first < thread->chunks_end)
		return;
	if (trace->is_cut && !thread->chunks.count)
		thread->dropped = header->first;
	update_identity(trace, thread, &header->thread);
	*array_add(&thread->chunks) =
		(struct chunk_place){ offset, header->first_ticks, header->count,
				      header->flags & CHUNK_DEEP };
	thread->chunks_end = header->first + header->span;
	thread->epoch = header->epoch;
	thread->alive = header->alive_ticks;
	thread->ended = header->flags & CHUNK_LAST;
	add_times(thread, header->first_ticks, header->last_ticks);
	add_pace(trace, header->pace, header->span);
}

/* The next offset after `from` that holds a chunk's magic number, or `size`. */
static uint64_t next_candidate(int fd, uint64_t from, uint64_t size)
{
	const uint32_t magic = CHUNK_MAGIC;
	char window[4096];

	for (from++; from + sizeof(magic) <= size; from += sizeof(window) - sizeof(magic)) {
		from = file_skip_hole(fd, from);
		if (from >= size)
			break;

		size_t length = MIN(size - from, sizeof(window));

		if (!file_read_at(fd, window, length, from))
			break;

		const char *found = memmem(window, length, &magic, sizeof(magic));

		if (found)
			return from + (uint64_t)(found - window);
	}
	return size;
}

static void index_chunks(struct trace *trace, struct index *index)
{
	int fd = trace->recording->events_fd;
	uint64_t size = fd < 0 ? 0 : (uint64_t)lseek(fd, 0, SEEK_END);
	struct chunk_header header;
	unsigned bad = 0;

	for (uint64_t offset = index->offset; offset + sizeof(header) <= size;) {
		if (!chunk_read_header(fd, offset, &header)) {
			gaps_add(&trace->gaps, NULL, "the events file is damaged");
			offset = ++bad < LIMIT_BAD_CHUNKS ? next_candidate(fd, offset, size) : size;
			continue;
		}

		uint64_t end = offset + sizeof(header) + header.payload_size;

		/* The recorder died while writing this chunk, so the ring still has its events. */
		if (end > size)
			break;

		struct thread *thread = thread_of(trace, &index->numbers, &header.thread);

		if (thread)
			add_chunk(trace, thread, &header, offset);
		index->offset = offset = end;
	}
}

static bool copy_ring(struct thread *thread, const struct ring_reader *ring, struct index *index)
{
	uint64_t count = thread->ring_end - thread->chunks_end;

	thread->copied.count = 0;
	if (count > RING_EVENTS || index->copied + count > MAX_COPIED_EVENTS)
		return true;
	if (!ring_reader_read(ring, thread->chunks_end, array_reserve(&thread->copied, count + 1),
			      count))
		return false;
	index->copied += thread->copied.count = count;
	return true;
}

/* False if the recorder took events from the ring meanwhile, and the caller should try again. */
static bool add_ring(struct trace *trace, struct thread *thread, const struct ring_reader *ring,
		     struct index *index, bool may_retry)
{
	struct ring_scan scan = rings_scan(trace, thread, ring, index->events);

	thread->ring_end = scan.end;
	if (trace->is_live && !(copy_ring(thread, ring, index) && scan.whole) && may_retry) {
		thread->ring_end = thread->copied.count = 0;
		return false;
	}
	update_identity(trace, thread, &ring->header->thread);
	if (!scan.whole)
		threads_note_loss(&trace->gaps, trace, thread);
	thread->ended = true;
	thread->is_running = trace->is_live && !ring_is_finished(ring->header);
	trace->unchecked_events += scan.end - thread->chunks_end;
	add_times(thread, scan.times.first, scan.times.last);
	thread->ring_pace = ring->header->pace;
	add_pace(trace, thread->ring_pace, scan.end - thread->chunks_end);
	return true;
}

static bool index_ring(struct trace *trace, struct index *index, uint32_t number, bool may_retry)
{
	AUTO(ring_reader_close) struct ring_reader ring = { 0 };

	if (trace->is_live)
		index_chunks(trace, index);
	if (!ring_reader_open(&ring, trace->recording->run_folder, number, false))
		return true;

	struct thread *thread = thread_of(trace, &index->numbers, &ring.header->thread);

	return !thread || thread->ended || add_ring(trace, thread, &ring, index, may_retry);
}

static void index_all(struct trace *trace, struct completeness *completeness)
{
	AUTO_FREE number_array rings =
		file_list_numbered(trace->recording->run_folder, LAYOUT_RING);
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_EVENTS, trace->directory);
	struct index index = { .events = memory_resize(NULL, CHUNK_EVENTS, sizeof(uint64_t)) };

	trace->recording->events_fd = file_open(path, O_RDONLY);
	index_chunks(trace, &index);
	if (trace->recording->events_fd < 0 || index.offset < trace->events_size)
		gaps_add(&trace->gaps, NULL, "the events file is %s",
			 trace->recording->events_fd < 0 ? "missing" : "cut short");
	array_for_each(number, &rings) {
		int tries = 1;

		/* A thread may be filling in its ring's header, so first ask if that is blank. */
		if (rings_is_blank(trace, *number))
			completeness->blank_rings++;
		else
			while (!index_ring(trace, &index, *number, tries < LIVE_TRIES))
				tries++;
	}
	if (trace->is_live)
		index_chunks(trace, &index);
	intern_free(&index.numbers);
	free(index.events);
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return a->first != b->first ? ORDER(a->first, b->first)
				    : ORDER(a->identity.number, b->identity.number);
}

void threads_sort(struct trace *trace)
{
	array_sort(&trace->threads, compare_threads);
	trace->recording->origin = 0;
	array_for_each(thread, &trace->threads)
		if (!trace->recording->origin)
			trace->recording->origin = thread->first;
}

void threads_load(struct trace *trace, struct completeness *completeness)
{
	index_all(trace, completeness);
	if (trace->threads.count < trace->thread_count)
		threads_note_missing(trace, trace->thread_count - trace->threads.count);
	threads_sort(trace);
	array_for_each(thread, &trace->threads) {
		char name[sizeof(thread->identity.name) + 1] = "";

		memcpy(name, thread->identity.name, sizeof(thread->identity.name));
		thread->name = intern_string(&trace->strings, name);
		if (!thread->ended)
			threads_note_loss(&trace->gaps, trace, thread);
	}
}
