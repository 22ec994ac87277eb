#include "utils/record/switching.h"

#include <sys/param.h>

#define RECORD_SIZE 32768
#define RECORD_INTERVAL 1000000000 /* nanoseconds */

/* Every reader loads the header. */
#define MAX_STORED ((uint64_t)128 << 20)

/* Samples that are closer than this many nanoseconds tell the clock's rate too roughly. */
#define MIN_BASELINE 1000000

void switching_open(struct switching *switching, pid_t pid, const char *run_folder,
		    const struct control *control, struct header *header)
{
	switching->control = control;
	switching->header = header;
	switching->anchor = header->first;
	perf_open(&switching->perf, pid, run_folder);
}

void switching_close(struct switching *switching)
{
	perf_close(&switching->perf);
	free(switching->batch.entries.items);
	free(switching->batch.owners.items);
	free(switching->entries.items);
	free(switching->owners.items);
	*switching = (struct switching){ 0 };
}

static void note_loss(struct switching *switching, uint64_t from, uint64_t to)
{
	switching->lost_from = switching->lost_to ? MIN(switching->lost_from, from) : from;
	switching->lost_to = to;
}

static void add_entries(struct switching *switching, struct clock_sample now)
{
	byte_array *bytes = &switching->entries;

	array_for_each(owner, &switching->batch.owners)
		array_append(&switching->owners, owner, sizeof(*owner));
	array_for_each(entry, &switching->batch.entries) {
		uint8_t *start = array_reserve(bytes, bytes->count + SWITCH_ENTRY_MAX_SIZE);

		entry->ticks = header_ticks_between(switching->anchor, now, entry->ticks);
		bytes->count = (size_t)(switch_entry_encode(start + bytes->count, &switching->last,
							    *entry) -
					start);
	}
}

/* A paused recording must not grow. */
static void collect(struct switching *switching)
{
	uint64_t before = header_sample_clock(switching->header).ticks;

	perf_read(&switching->perf, &switching->batch);

	struct clock_sample now = header_sample_clock(switching->header);
	bool is_paused = switching->control->paused;

	if (switching->batch.lost_from)
		note_loss(switching,
			  header_ticks_between(
				  switching->anchor, now,
				  MAX(switching->batch.lost_from, switching->anchor.monotonic)),
			  now.ticks);
	if (is_paused && switching->was_paused)
		note_loss(switching, switching->until, now.ticks);
	else
		add_entries(switching, now);
	switching->was_paused = is_paused;
	switching->until = before;
	if (now.monotonic - switching->anchor.monotonic >= MIN_BASELINE)
		switching->anchor = now;
}

static void store(struct switching *switching)
{
	struct log_record record = { .type = LOG_SWITCHES };

	record.numbers[SWITCHES_UNTIL] = switching->until;
	record.numbers[SWITCHES_LOST_FROM] = switching->lost_from;
	record.numbers[SWITCHES_LOST_TO] = switching->lost_to;
	record.strings[SWITCHES_ENTRIES] =
		(struct log_string){ (char *)switching->entries.items, switching->entries.count };
	record.strings[SWITCHES_OWNERS] =
		(struct log_string){ (char *)switching->owners.items, switching->owners.count };
	header_append(switching->header, &record);
	switching->header->switches_size += log_size(&record);
	switching->entries.count = switching->owners.count = 0;
	switching->last = (struct switch_entry){ 0 };
	switching->lost_from = switching->lost_to = 0;
	switching->due = switching->anchor.monotonic + RECORD_INTERVAL;
	if (switching->header->switches_size >= MAX_STORED)
		switching_close(switching);
}

bool switching_drain(struct switching *switching)
{
	if (!switching_is_open(switching))
		return false;
	collect(switching);
	if (switching->entries.count >= RECORD_SIZE ||
	    (switching->entries.count && switching->anchor.monotonic >= switching->due))
		store(switching);
	return switching->batch.is_large;
}

void switching_flush(struct switching *switching)
{
	if (!switching_is_open(switching))
		return;
	collect(switching);
	store(switching);
}
