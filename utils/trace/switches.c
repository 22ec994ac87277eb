#include "utils/trace/switches.h"

#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/search.h"
#include "utils/format/switch.h"

struct loss {
	uint64_t from;
	uint64_t to;
};

/* All that the header says. */
struct schedule {
	ARRAY(struct switch_entry) entries; /* by tid, and then by time */
	ARRAY(struct loss) losses;	    /* in order, and apart */
	ARRAY(struct switch_owner) owners;  /* by thread */
	uint64_t until;
};

static void add_loss(struct schedule *schedule, struct loss loss)
{
	while (schedule->losses.count && loss.from <= array_last(&schedule->losses)->to) {
		struct loss earlier = schedule->losses.items[--schedule->losses.count];

		loss.from = earlier.from < loss.from ? earlier.from : loss.from;
		loss.to = earlier.to > loss.to ? earlier.to : loss.to;
	}
	*array_add(&schedule->losses) = loss;
}

static void add_record(struct schedule *schedule, const struct log_record *record)
{
	const uint8_t *at = (const uint8_t *)record->strings[SWITCHES_ENTRIES].text;
	const uint8_t *end = at + record->strings[SWITCHES_ENTRIES].length;
	const struct log_string *owners = &record->strings[SWITCHES_OWNERS];
	struct switch_entry entry = { 0 };

	while ((at = switch_entry_decode(at, end, &entry)))
		*array_add(&schedule->entries) = entry;
	for (size_t i = 0; i < owners->length / sizeof(struct switch_owner); i++)
		memcpy(array_add(&schedule->owners), owners->text + i * sizeof(struct switch_owner),
		       sizeof(struct switch_owner));
	if (record->numbers[SWITCHES_LOST_TO])
		add_loss(schedule, (struct loss){ record->numbers[SWITCHES_LOST_FROM],
						  record->numbers[SWITCHES_LOST_TO] });
	schedule->until = record->numbers[SWITCHES_UNTIL];
}

static int compare_entries(const void *left, const void *right)
{
	const struct switch_entry *a = left, *b = right;

	if (a->tid != b->tid)
		return ORDER(a->tid, b->tid);
	return a->ticks != b->ticks ? ORDER(a->ticks, b->ticks) : ORDER(a->kind, b->kind);
}

static int compare_owners(const void *left, const void *right)
{
	return ORDER(((const struct switch_owner *)left)->thread,
		     ((const struct switch_owner *)right)->thread);
}

static void read_schedule(const struct recording *recording, struct schedule *schedule)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_HEADER, recording->directory);
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	log_file_open(&file, path);
	while (log_file_next(&file, &record))
		if (record.type == LOG_SWITCHES)
			add_record(schedule, &record);
	array_sort(&schedule->entries, compare_entries);
	array_sort(&schedule->owners, compare_owners);
}

static bool has_loss(const struct schedule *schedule, uint64_t from, uint64_t to)
{
	size_t low =
		search_first(i, 0, schedule->losses.count, schedule->losses.items[i].to >= from);

	return low < schedule->losses.count && schedule->losses.items[low].from <= to;
}

/* The index of the first entry after the thread's first event, among those with this tid. */
static size_t find_next(const struct schedule *schedule, const struct thread *thread, uint32_t tid)
{
	const struct switch_entry first = { thread->first, tid, SWITCH_ENTRY_RUNS };

	return search_first(i, 0, schedule->entries.count,
			    compare_entries(&schedule->entries.items[i], &first) > 0);
}

/*
 * A thread is on a CPU when it writes its first event. If the entries say otherwise, they are those
 * of another that has this tid in the recorder's pid namespace.
 */
static bool begins_running(const struct schedule *schedule, const struct thread *thread,
			   uint32_t tid)
{
	const struct switch_entry *entries = schedule->entries.items;
	size_t next = find_next(schedule, thread, tid);
	bool has_earlier = next && entries[next - 1].tid == tid;

	if (!has_loss(schedule, has_earlier ? entries[next - 1].ticks : 0, thread->first))
		return has_earlier && entries[next - 1].kind == SWITCH_ENTRY_RUNS;
	return has_earlier || (next < schedule->entries.count && entries[next].tid == tid);
}

/* A thread, with the tid that the recorder knew it by, or 0. */
struct scheduled {
	const struct thread *thread;
	uint32_t tid;
};

/* Where the program has no free descriptor, a clone that soon ends maps the ring for the thread. */
static uint32_t find_tid(const struct schedule *schedule, const struct thread *thread)
{
	const struct switch_owner *owners = schedule->owners.items;
	uint32_t number = thread_stored_number(thread);
	size_t at = search_first(i, 0, schedule->owners.count, owners[i].thread >= number);

	if (at < schedule->owners.count && owners[at].thread == number &&
	    begins_running(schedule, thread, owners[at].tid))
		return owners[at].tid;
	return thread->process && thread->process->is_nested ? 0 : (uint32_t)thread->identity.tid;
}

/* Takes the thread's entries up to the time `end`. False if they do not fit it. */
static bool take_entries(const struct schedule *schedule, struct scheduled one, uint64_t end,
			 struct thread_switches *switches)
{
	bool runs = true;

	for (size_t next = find_next(schedule, one.thread, one.tid); next < schedule->entries.count;
	     next++) {
		const struct switch_entry *entry = &schedule->entries.items[next];

		if (entry->tid != one.tid || entry->ticks >= end)
			break;

		/* An exec shows as getting a CPU that it has. */
		if (entry->kind == SWITCH_ENTRY_GONE || runs == (entry->kind == SWITCH_ENTRY_RUNS))
			return entry->ticks >= one.thread->last;
		runs = !runs;
		*array_add(&switches->list) =
			(struct thread_switch){ recording_time(one.thread->recording, entry->ticks),
						entry->kind == SWITCH_ENTRY_BLOCKED };
	}
	return true;
}

static int compare_scheduled(const void *left, const void *right)
{
	const struct scheduled *a = left, *b = right;

	return a->tid != b->tid ? ORDER(a->tid, b->tid) : ORDER(a->thread, b->thread);
}

/* A thread's entries end where those of the next with its tid begin. */
static void share_out(const struct trace *trace, const struct recording *recording,
		      const struct schedule *schedule, struct thread_switches *all)
{
	AUTO_FREE ARRAY(struct scheduled) order = { 0 };

	array_for_each(thread, &trace->threads)
		if (thread->recording == recording)
			*array_add(&order) =
				(struct scheduled){ thread, find_tid(schedule, thread) };
	array_sort(&order, compare_scheduled);
	array_for_each(one, &order) {
		const struct thread *thread = one->thread;
		bool has_heir = one != array_last(&order) && one[1].tid == one->tid;
		uint64_t end = has_heir ? one[1].thread->first : UINT64_MAX;
		struct thread_switches *switches = &all[thread - trace->threads.items];

		switches->are_whole = one->tid && thread->first && thread->last <= end &&
				      thread->last <= schedule->until &&
				      !has_loss(schedule, thread->first, thread->last) &&
				      begins_running(schedule, thread, one->tid) &&
				      take_entries(schedule, *one, end, switches);
		if (!switches->are_whole)
			switches->list.count = 0;
	}
}

struct thread_switches *switches_load(struct trace *trace)
{
	struct thread_switches *switches = memory_zeroed(trace->threads.count, sizeof(*switches));

	for (size_t i = 0; trace->cores && !trace->is_live && i < trace->recordings.count; i++) {
		struct schedule schedule = { 0 };

		read_schedule(trace->recordings.items[i], &schedule);
		share_out(trace, trace->recordings.items[i], &schedule, switches);
		free(schedule.entries.items);
		free(schedule.losses.items);
		free(schedule.owners.items);
	}
	return switches;
}

void switches_free(const struct trace *trace, struct thread_switches *switches)
{
	for (size_t i = 0; switches && i < trace->threads.count; i++)
		free(switches[i].list.items);
	free(switches);
}
