#include "utils/trace/ranks.h"

#include <sys/param.h>

#include "utils/base/units.h"

#define MAX_LISTED_RANGES 8

/* A rank that had ended this long before another began is unlikely to be of its job. */
#define STALE_NANOSECONDS UINT64_C(1000000000)

typedef ARRAY(uint64_t) rank_array;

/* `ranks` are sorted, and end with the size of the job. */
static void note_missing(struct trace *trace, const rank_array *ranks, bool are_chosen)
{
	AUTO_FREE char *list = memory_string("");
	uint32_t next = 0, missing = 0, ranges = 0;

	array_for_each(each, ranks) {
		uint32_t rank = (uint32_t)*each;

		if (rank > next && ++ranges <= MAX_LISTED_RANGES)
			memory_replace(&list,
				       memory_format(rank == next + 1 ? "%s, %u" : "%s, %u-%u",
						     list, next, rank - 1));
		missing += rank > next ? rank - next : 0;
		next = rank + 1;
	}
	if (!missing)
		return;

	AUTO_FREE char *reason =
		memory_format("rank%s%s%s of the job's %u %s missing", missing == 1 ? "" : "s",
			      list + 1, ranges > MAX_LISTED_RANGES ? " and more" : "",
			      (uint32_t)*array_last(ranks), missing == 1 ? "is" : "are");

	gaps_put(&trace->gaps, (struct gap){ .reason = reason, .requested = are_chosen });
}

/* A job with fewer ranks, or one whose rank failed to start, leaves an earlier job's trace. */
static void note_stale(struct trace *trace)
{
	const struct process *earliest = NULL;
	uint64_t first_end = UINT64_MAX, last_start = 0;

	array_for_each(process, &trace->processes) {
		const struct recording *recording = process->recording;

		if (!process->has_rank || process->parent)
			continue;
		last_start = MAX(last_start, recording->realtime);
		if (recording->end && recording_realtime(recording, recording->end) < first_end) {
			first_end = recording_realtime(recording, recording->end);
			earliest = process;
		}
	}
	if (earliest && last_start > first_end + STALE_NANOSECONDS)
		trace_add_remark(trace,
				 "rank %u, in %s, had ended %s before another began; it is of an "
				 "earlier job, or its host's clock is behind",
				 earliest->rank, earliest->recording->directory,
				 units_time(last_start - first_end).text);
}

static void note_sizes(struct trace *trace, uint32_t largest)
{
	array_for_each(process, &trace->processes) {
		if (process->has_rank && !process->parent && process->job_size &&
		    process->job_size != largest) {
			trace_add_remark(trace,
					 "these traces are of several jobs: %s is of one with %u "
					 "ranks, and another has %u",
					 process->recording->directory, process->job_size, largest);
			return;
		}
	}
}

void ranks_check(struct trace *trace, bool are_chosen)
{
	AUTO_FREE rank_array ranks = { 0 };
	uint32_t size = 0;
	bool has_launcher = false;

	array_for_each(process, &trace->processes) {
		if (process->has_rank && process->rank < process->job_size)
			*array_add(&ranks) = process->rank;
		size = MAX(size, process->has_rank ? process->job_size : 0);
		has_launcher |= !process->has_rank;
	}

	/* One rank's own trace is whole. That of the launcher lacks the ranks on other hosts. */
	if (!size || (are_chosen && trace->recordings.count == 1 && !has_launcher))
		return;
	array_sort(&ranks, compare_numbers);
	*array_add(&ranks) = size;
	note_missing(trace, &ranks, are_chosen && !has_launcher);
	note_stale(trace);
	note_sizes(trace, size);
}
