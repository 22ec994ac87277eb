#include "utils/format/ring_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"
#include "utils/format/layout.h"

bool ring_reader_open(struct ring_reader *ring, const char *folder, uint32_t number, bool writable)
{
	*ring = (struct ring_reader){ memory_format("%s/%u" LAYOUT_RING, folder, number), NULL };

	AUTO_CLOSE int fd = file_open(ring->path, writable ? O_RDWR : O_RDONLY);

	if (fd >= 0 && lseek(fd, 0, SEEK_END) >= RING_HEADER_SIZE) {
		void *page = mmap(NULL, RING_HEADER_SIZE, PROT_READ | (writable ? PROT_WRITE : 0),
				  MAP_SHARED, fd, 0);

		ring->header = page == MAP_FAILED ? NULL : page;
	}
	if (ring->header && ring->header->magic == RING_MAGIC &&
	    ring->header->thread.number == number)
		return true;
	ring_reader_close(ring);
	return false;
}

void ring_reader_close(struct ring_reader *ring)
{
	if (ring->header)
		munmap(ring->header, RING_HEADER_SIZE);
	free(ring->path);
	*ring = (struct ring_reader){ 0 };
}

uint64_t ring_reader_end(const struct ring_reader *ring)
{
	uint32_t head = ring->header->head;
	uint64_t tail = ring->header->tail, spilled = ring->header->spilled;
	uint64_t saved = tail > spilled ? tail : spilled;
	int32_t ahead = (int32_t)(head - (uint32_t)saved);

	/* The head may be behind: it was read first, or a signal handler overtook it. */
	return ahead > 0 ? saved + (uint64_t)ahead : saved;
}

/* Returns how many events it read, which may be none if the thread moved them meanwhile, or -1. */
static ssize_t read_some(const struct ring_header *header, int fd, uint64_t from, uint64_t *events,
			 size_t count)
{
	uint64_t spilled = header->spilled;
	uint64_t available, offset;

	if (from < spilled) {
		available = spilled - from;
		offset = RING_SIZE + (from - header->spill_base) * sizeof(*events);
	} else {
		available = RING_EVENTS - from % RING_EVENTS;
		offset = RING_HEADER_SIZE + from % RING_EVENTS * sizeof(*events);
	}
	if (count > available)
		count = available;
	if (!file_read_at(fd, events, count * sizeof(*events), offset))
		return -1;

	/* What was read is good if nothing had yet allowed the thread to overwrite it. */
	atomic_thread_fence(memory_order_acquire);
	if (header->tail > from)
		return -1;
	return from >= spilled && header->spilled > from ? 0 : (ssize_t)count;
}

bool ring_reader_read(const struct ring_reader *ring, uint64_t from, uint64_t *events, size_t count)
{
	AUTO_CLOSE int fd = file_open(ring->path, O_RDONLY);
	ssize_t length = fd < 0 ? -1 : 0;

	for (size_t done = 0; length >= 0 && done < count; done += (size_t)length)
		length = read_some(ring->header, fd, from + done, events + done, count - done);
	return length >= 0;
}
