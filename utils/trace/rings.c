#include "utils/trace/rings.h"

#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/format/event.h"
#include "utils/format/layout.h"

/* In ticks: far more than CPUs disagree by, and far less than a lap of the ring takes. */
#define MAX_STEP_BACK (1u << 18)

/* No ring is larger before it has had events. */
#define MAX_BLANK_SIZE (2 * RING_HEADER_SIZE)

struct position {
	uint32_t epoch;
	uint64_t ticks;
	bool has_just_opened;
};

static bool is_possible(struct position *position, uint64_t event)
{
	enum event_kind kind = event_kind(event);
	uint64_t ticks = event_ticks(event, position->epoch);

	if (kind == EVENT_GREENLET && position->has_just_opened)
		return false;
	position->has_just_opened = event_opens(event);
	if (kind == EVENT_EPOCH) {
		position->epoch = event_clock(event);
		return !event_operand(event);
	}
	if (kind > EVENT_EPOCH)
		return true;
	if (event_opens(event) ? kind > EVENT_INHERIT || !event_operand(event)
			       : event_operand(event) != 0)
		return false;
	if (ticks < position->ticks && position->ticks - ticks > MAX_STEP_BACK)
		return false;
	position->ticks = ticks;
	return true;
}

/* Reads as many as it can of `count` events, or at least half of those that it could. */
static size_t read_some(const struct ring_reader *ring, uint64_t from, uint64_t *events,
			size_t count)
{
	while (count && !ring_reader_read(ring, from, events, count))
		count /= 2;
	return count;
}

static bool lap_has_epoch(const struct ring_reader *ring, uint64_t from, uint64_t *events)
{
	for (uint64_t at = from; at < from + RING_EVENTS; at += CHUNK_EVENTS) {
		if (!ring_reader_read(ring, at, events, CHUNK_EVENTS))
			return true;
		for (size_t i = 0; i < CHUNK_EVENTS; i++)
			if (event_kind(events[i]) == EVENT_EPOCH)
				return true;
	}
	return false;
}

/*
 * Whether the head is short of the events. One slot past it may be filled by a thread that was
 * killed. The next is empty, or holds an event of the lap before, whose time shows it to be older
 * unless an epoch lies between.
 */
static bool goes_on(const struct ring_reader *ring, uint64_t end, uint64_t ticks, uint64_t *events)
{
	uint64_t word;

	if (!ring_reader_read(ring, end + 1, &word, 1) || !word)
		return false;
	return end + 1 < RING_EVENTS ||
	       (event_has_time(word) && event_clock(word) > (uint32_t)ticks &&
		!lap_has_epoch(ring, end, events));
}

struct ring_scan rings_scan(const struct trace *trace, const struct thread *thread,
			    const struct ring_reader *ring, uint64_t *events)
{
	struct ring_scan scan = { thread->chunks_end, { .epoch = thread->epoch }, true };
	struct position position = { thread->epoch, MAX(thread->last, trace->recording->start),
				     false };
	bool finished = ring_is_finished(ring->header);
	uint64_t end = ring_reader_end(ring);

	while (scan.whole && scan.end < end) {
		/* Only the spill area can hold more than one lap. */
		bool overwritten =
			end - scan.end > RING_EVENTS && scan.end >= ring->header->spilled;
		size_t wanted = overwritten ? 0 : MIN(end - scan.end, CHUNK_EVENTS);
		size_t count = read_some(ring, scan.end, events, wanted), good = 0;

		while (good < count && is_possible(&position, events[good]))
			good++;
		chunk_times_add(&scan.times, events, good);
		scan.end += good;
		scan.whole = count && good == count;
	}
	if (scan.whole && finished)
		scan.whole = !goes_on(ring, scan.end, position.ticks, events);
	return scan;
}

bool rings_is_blank(const struct trace *trace, uint32_t number)
{
	AUTO_FREE char *path =
		memory_format("%s/%u" LAYOUT_RING, trace->recording->run_folder, number);
	union {
		struct ring_header header;
		char bytes[MAX_BLANK_SIZE + 1];
	} start = { .bytes = "" };
	ssize_t size = file_read_start(path, start.bytes, sizeof(start.bytes));

	return size >= 0 && size <= (ssize_t)MAX_BLANK_SIZE && size % RING_HEADER_SIZE == 0 &&
	       !start.header.magic && !start.header.head;
}
