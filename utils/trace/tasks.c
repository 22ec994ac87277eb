#include "utils/trace/tasks.h"

#include <fcntl.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/chunk.h"
#include "utils/format/layout.h"
#include "utils/trace/limits.h"
#include "utils/trace/rings.h"

/* While recording goes on, events move from rings to chunks under the reader's feet. */
#define LIVE_TRIES 16
#define MAX_COPIED_EVENTS (32u << 20)

struct index {
	struct intern numbers; /* as trace->tasks */
	uint64_t offset;       /* in the events file, up to which it is done */
	size_t copied;
	uint64_t *events; /* room for a chunk's */
};

void tasks_note_loss(struct trace *trace, const struct task *task)
{
	if (!trace->is_live)
		trace_add_task_gap(trace, task, "some events of thread %d are damaged or missing",
				   task->identity.tid);
}

void tasks_note_missing(struct trace *trace, uint64_t count)
{
	trace_add_gap(trace, 0, "the events of %llu thread%s are missing",
		      (unsigned long long)count, count == 1 ? "" : "s");
}

/* NULL if there are too many. */
static struct task *task_of(struct trace *trace, struct intern *numbers,
			    const struct task_identity *identity)
{
	uint32_t index = intern_find(numbers, &identity->number, sizeof(identity->number));

	if (index != INTERN_ABSENT)
		return &trace->tasks.items[index];
	if (trace->tasks.count == LIMIT_TASKS) {
		trace_add_gap(trace, 0, "there are more than %u threads; the rest are not read",
			      LIMIT_TASKS);
		return NULL;
	}
	intern_add(numbers, &identity->number, sizeof(identity->number));
	array_add(&trace->tasks)->identity = *identity;
	return array_last(&trace->tasks);
}

/* A thread's name may change, and it may stop. */
static void update_identity(struct trace *trace, struct task *task,
			    const struct task_identity *later)
{
	if (later->process == task->identity.process && later->pid == task->identity.pid &&
	    later->tid == task->identity.tid)
		task->identity = *later;
	else
		tasks_note_loss(trace, task);
}

static void add_times(struct task *task, uint64_t first, uint64_t last)
{
	if (!task->first)
		task->first = first;
	if (last > task->last)
		task->last = last;
}

static void add_chunk(struct trace *trace, struct task *task, const struct chunk_header *header,
		      uint64_t offset)
{
	bool is_cut_before = trace->is_cut && !task->chunks.count && !(header->flags & CHUNK_DEEP);

	if (header->first != task->chunks_end && !is_cut_before)
		tasks_note_loss(trace, task);
	if (header->first < task->chunks_end)
		return;
	update_identity(trace, task, &header->task);
	*array_add(&task->chunks) = offset;
	task->chunks_end = header->first + header->span;
	task->epoch = header->epoch;
	task->alive = header->alive_ticks;
	task->ended = header->flags & CHUNK_LAST;
	add_times(task, header->first_ticks, header->last_ticks);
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

		size_t length = size - from < sizeof(window) ? size - from : sizeof(window);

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
	int fd = trace->events_fd;
	uint64_t size = fd < 0 ? 0 : (uint64_t)lseek(fd, 0, SEEK_END);
	struct chunk_header header;
	unsigned bad = 0;

	for (uint64_t offset = index->offset; offset + sizeof(header) <= size;) {
		if (!chunk_read_header(fd, offset, &header)) {
			trace_add_gap(trace, 0, "the events file is damaged");
			offset = ++bad < LIMIT_BAD_CHUNKS ? next_candidate(fd, offset, size) : size;
			continue;
		}

		uint64_t end = offset + sizeof(header) + header.payload_size;

		/* A recorder that died in mid-chunk had not yet let go of those events. */
		if (end > size)
			break;

		struct task *task = task_of(trace, &index->numbers, &header.task);

		if (task)
			add_chunk(trace, task, &header, offset);
		index->offset = offset = end;
	}
}

static bool copy_ring(struct task *task, const struct ring_reader *ring, struct index *index)
{
	uint64_t count = task->ring_end - task->chunks_end;

	task->copied.count = 0;
	if (count > RING_EVENTS || index->copied + count > MAX_COPIED_EVENTS)
		return true;
	if (!ring_reader_read(ring, task->chunks_end, array_reserve(&task->copied, count + 1),
			      count))
		return false;
	index->copied += task->copied.count = count;
	return true;
}

/* False if it is worth another try. */
static bool add_ring(struct trace *trace, struct task *task, const struct ring_reader *ring,
		     struct index *index, bool may_retry)
{
	struct ring_scan scan = rings_scan(trace, task, ring, index->events);

	task->ring_end = scan.end;
	if (trace->is_live && !(copy_ring(task, ring, index) && scan.whole) && may_retry) {
		task->ring_end = task->copied.count = 0;
		return false;
	}
	update_identity(trace, task, &ring->header->task);
	if (!scan.whole)
		tasks_note_loss(trace, task);
	task->ended = true;
	trace->unchecked_events += scan.end - task->chunks_end;
	add_times(task, scan.times.first, scan.times.last);
	return true;
}

static bool index_ring(struct trace *trace, struct index *index, uint32_t number, bool may_retry)
{
	struct ring_reader ring;

	if (trace->is_live)
		index_chunks(trace, index);
	if (!ring_reader_open(&ring, trace->run_folder, number, false))
		return true;

	struct task *task = task_of(trace, &index->numbers, &ring.header->task);
	bool done = !task || task->ended || add_ring(trace, task, &ring, index, may_retry);

	ring_reader_close(&ring);
	return done;
}

static void index_all(struct trace *trace, const number_array *rings,
		      struct completeness *completeness)
{
	struct index index = { .events = memory_resize(NULL, CHUNK_EVENTS, sizeof(uint64_t)) };

	index_chunks(trace, &index);
	if (trace->events_fd < 0 || index.offset < trace->events_size)
		trace_add_gap(trace, 0, "the events file is %s",
			      trace->events_fd < 0 ? "missing" : "cut short");
	array_for_each(number, rings) {
		/* In this order, as a thread may be filling it in. */
		if (rings_is_blank(trace, *number))
			completeness->blank_rings++;
		else
			for (int tries = 1;
			     !index_ring(trace, &index, *number, tries < LIVE_TRIES);)
				tries++;
	}
	if (trace->is_live)
		index_chunks(trace, &index);
	intern_free(&index.numbers);
	free(index.events);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return a->first != b->first ? ORDER(a->first, b->first)
				    : ORDER(a->identity.number, b->identity.number);
}

void tasks_load(struct trace *trace, const number_array *rings, struct completeness *completeness)
{
	char *path = memory_format("%s/" LAYOUT_EVENTS, trace->directory);

	trace->events_fd = file_open(path, O_RDONLY);
	free(path);
	index_all(trace, rings, completeness);
	if (trace->tasks.count < trace->task_count)
		tasks_note_missing(trace, trace->task_count - trace->tasks.count);
	array_sort(&trace->tasks, compare_tasks);
	array_for_each(task, &trace->tasks) {
		char name[sizeof(task->identity.name) + 1] = "";

		memcpy(name, task->identity.name, sizeof(task->identity.name));
		task->name = intern_string(&trace->strings, name);
		if (!task->ended)
			tasks_note_loss(trace, task);
		if (!trace->origin)
			trace->origin = task->first;
	}
}
