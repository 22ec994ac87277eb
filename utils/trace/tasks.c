#include "utils/trace/tasks.h"

#include <fcntl.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/chunk.h"
#include "utils/format/layout.h"
#include "utils/format/ring_reader.h"

void tasks_note_loss(struct trace *trace, const struct task *task)
{
	/* While recording goes on, events move from rings to chunks under the reader's feet. */
	if (!trace->is_live)
		trace_add_gap(trace, task->identity.pid,
			      "some events of thread %d are damaged or missing",
			      task->identity.tid);
}

static struct task *task_of(struct trace *trace, struct intern *numbers,
			    const struct task_identity *identity)
{
	uint32_t index = intern_add(numbers, &identity->number, sizeof(identity->number));
	struct task *task =
		index < trace->tasks.count ? &trace->tasks.items[index] : array_add(&trace->tasks);

	task->identity = *identity;
	return task;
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
	if (header->first != task->chunks_end)
		tasks_note_loss(trace, task);
	if (header->first < task->chunks_end)
		return;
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
		size_t length = size - from < sizeof(window) ? size - from : sizeof(window);

		if (!file_read_at(fd, window, length, from))
			break;

		const char *found = memmem(window, length, &magic, sizeof(magic));

		if (found)
			return from + (uint64_t)(found - window);
	}
	return size;
}

static void index_chunks(struct trace *trace, struct intern *numbers)
{
	char *path = memory_format("%s/" LAYOUT_EVENTS, trace->directory);
	int fd = trace->events_fd = file_open(path, O_RDONLY);
	uint64_t size = fd < 0 ? 0 : (uint64_t)lseek(fd, 0, SEEK_END), whole = 0;
	struct chunk_header header;

	for (uint64_t offset = 0; offset + sizeof(header) <= size;) {
		if (!chunk_read_header(fd, offset, &header)) {
			trace_add_gap(trace, 0, "the events file is damaged");
			offset = next_candidate(fd, offset, size);
			continue;
		}

		uint64_t end = offset + sizeof(header) + header.payload_size;

		/* A recorder that died in mid-chunk had not yet let go of those events. */
		if (end > size)
			break;
		add_chunk(trace, task_of(trace, numbers, &header.task), &header, offset);
		whole = offset = end;
	}
	if (fd < 0 || whole < trace->events_size)
		trace_add_gap(trace, 0, "the events file is %s", fd < 0 ? "missing" : "cut short");
	free(path);
}

static void scan_ring(struct trace *trace, struct task *task, const struct ring_reader *ring,
		      uint64_t *events)
{
	struct chunk_times times = { .epoch = task->epoch };
	uint64_t end = ring_reader_end(ring);

	task->ring_end = task->chunks_end;
	while (task->ring_end < end) {
		size_t count =
			end - task->ring_end < CHUNK_EVENTS ? end - task->ring_end : CHUNK_EVENTS;

		/* Only the spill area can hold more than one lap. */
		if (end - task->ring_end > RING_EVENTS && task->ring_end >= ring->header->spilled)
			break;
		if (!ring_reader_read(ring, task->ring_end, events, count))
			break;
		chunk_times_add(&times, events, count);
		task->ring_end += count;
	}
	if (task->ring_end < end)
		tasks_note_loss(trace, task);
	add_times(task, times.first, times.last);
}

static void index_rings(struct trace *trace, struct intern *numbers, const number_array *rings)
{
	uint64_t *events = memory_resize(NULL, CHUNK_EVENTS, sizeof(*events));
	struct ring_reader ring;

	array_for_each(number, rings) {
		if (!ring_reader_open(&ring, trace->run_folder, *number, false))
			continue;

		struct task *task = task_of(trace, numbers, &ring.header->task);

		if (!task->ended)
			scan_ring(trace, task, &ring, events);
		task->ended = true;
		ring_reader_close(&ring);
	}
	free(events);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return a->first != b->first ? ORDER(a->first, b->first)
				    : ORDER(a->identity.number, b->identity.number);
}

void tasks_load(struct trace *trace, const number_array *rings)
{
	struct intern numbers = { 0 };

	index_chunks(trace, &numbers);
	index_rings(trace, &numbers, rings);
	intern_free(&numbers);
	if (trace->tasks.count < trace->task_count)
		trace_add_gap(trace, 0, "the events of %llu threads are missing",
			      (unsigned long long)(trace->task_count - trace->tasks.count));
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
