#include "utils/whatif/warnings.h"

#include <sys/param.h>

#include "utils/base/text.h"
#include "utils/base/units.h"

/* The share of the run, in percent, from which something deserves a warning. */
#define MUCH 10

/* A spinning thread notices its flag within this many nanoseconds of CPU time. */
#define AT_ONCE 100000

/* The runtime notes a series of yields about once in this many nanoseconds. */
#define YIELD_STRIDE 100000

/* How many of the longest loops are examined, and how many get a warning. */
#define MAX_LOOPS 32
#define MAX_SPINNERS 3

static double percent_of_run(const struct waits *waits, uint64_t time)
{
	return 100 * (double)time / (double)(waits->threads[waits->last_thread].end + 1);
}

/*
 * The critical path can miss a sleep, because it follows whichever thread held the GIL when the
 * sleeper woke. So the sleeps of the thread that ends last are added up too.
 */
static void find_sleeps(struct whatif *whatif, const struct waits *waits, uint64_t on_path)
{
	uint64_t fixed = 0, polling = 0;

	array_for_each(wait, &waits->threads[waits->last_thread].list) {
		const struct sync *sync = syncs_at(waits->syncs, wait->sync);

		if (sync && sync_is_wake(sync, CAUSE_SLEEP) && !(sync->flags & SYNC_AWAITS_CHILD))
			*(sync->flags & SYNC_IS_EXPLAINED ? &polling : &fixed) += wait->off;
	}
	if (percent_of_run(waits, MAX(fixed, on_path)) >= MUCH)
		warnings_add(
			whatif,
			"%.0f%% of the run is sleeps and timeouts; if they are part of polling, "
			"the model cannot see what for, and its gains are too low",
			percent_of_run(waits, MAX(fixed, on_path)));
	if (percent_of_run(waits, polling) >= MUCH)
		warnings_add(whatif,
			     "%.0f%% of the run is short sleeps that end when another thread is "
			     "done; the model guesses that they are polling for it",
			     percent_of_run(waits, polling));
}

static void find_outside(struct whatif *whatif, const struct waits *waits,
			 const struct survey *survey)
{
	const uint64_t *times = survey->unexplained;
	uint64_t outside = 0;
	enum wait_reason most = REASON_LOCK;

	for (enum wait_reason reason = REASON_LOCK; reason <= REASON_POLL; reason++) {
		outside += times[reason];
		most = times[reason] > times[most] ? reason : most;
	}
	if (percent_of_run(waits, outside) >= MUCH)
		warnings_add(whatif,
			     "%.0f%% of the run waits for something outside the trace, such as a "
			     "service, mostly through %s; the model cannot see into it, and takes "
			     "those times as fixed",
			     percent_of_run(waits, outside), wait_reasons[most].phrase);
	if (percent_of_run(waits, times[REASON_UNKNOWN]) >= MUCH)
		warnings_add(whatif,
			     "%.0f%% of the run is blocked where the model cannot see, as in %s; "
			     "it takes those times as fixed",
			     percent_of_run(waits, times[REASON_UNKNOWN]),
			     waits->trace->is_in_process
				     ? "a wait that began before the recording, or a raw futex"
				     : "a raw futex or a page fault");
	find_sleeps(whatif, waits, times[REASON_SLEEP]);
}

/*
 * Whether the loop ends just as another thread finishes a long call, though the loop never waited
 * for another thread. The loop was then probably spinning on a flag that the call set.
 */
static bool ends_on_cue(const struct waits *waits, const struct survey *survey,
			const struct tight_loop *loop)
{
	const struct thread_waits *thread = &waits->threads[loop->when.thread];
	uint64_t middle = loop->when.start + (loop->when.end - loop->when.start) / 2;

	array_for_each(wait, &thread->list)
		if (wait->end > middle && wait->start < loop->when.end &&
		    wait->waker != WAITS_NO_THREAD && wait->reason != REASON_GIL)
			return false;
	array_for_each(end, &survey->long_ends)
		if (end->thread != loop->when.thread && end->time > middle &&
		    end->time <= loop->when.end + AT_ONCE / 10 &&
		    waits_cpu_at(thread, loop->when.end) -
				    waits_cpu_at(thread, MIN(end->time, loop->when.end)) <
			    AT_ONCE)
			return true;
	return false;
}

static int compare_loops(const void *left, const void *right)
{
	return ORDER(((const struct tight_loop *)right)->cpu,
		     ((const struct tight_loop *)left)->cpu);
}

static void find_spinning(struct whatif *whatif, const struct waits *waits, struct survey *survey)
{
	uint64_t yielding = 0;
	size_t count = 0;

	array_sort(&survey->loops, compare_loops);
	for (size_t i = 0; i < MIN(survey->loops.count, MAX_LOOPS) && count < MAX_SPINNERS; i++) {
		const struct tight_loop *loop = &survey->loops.items[i];

		if (percent_of_run(waits, loop->cpu) < MUCH ||
		    !(loop->polls || ends_on_cue(waits, survey, loop)))
			continue;
		warnings_add(
			whatif,
			"%.200s may be spinning for %s in thread %s; the model cannot see what "
			"for, and takes that as work",
			function_shown(&waits->trace->functions.items[loop->function]),
			units_time(loop->cpu).text,
			actor_label(&waits->trace->threads.items[loop->when.thread].of_thread)
				.text);
		count++;
	}
	array_for_each(sync, &waits->syncs->list)
		yielding += sync->type == SYNC_YIELD ? YIELD_STRIDE : 0;
	if (!count && percent_of_run(waits, yielding) >= MUCH)
		warnings_add(whatif,
			     "threads are spinning on sched_yield() for about %s; the model cannot "
			     "see what for, and takes that as work",
			     units_time(yielding).text);
}

static bool was_given(const string_array *words, const char *letter, const char *name)
{
	array_for_each(word, words)
		if (strncmp(*word, letter, strlen(letter)) == 0 ||
		    (strncmp(*word, name, strlen(name)) == 0 && strchr("=", (*word)[strlen(name)])))
			return true;
	return false;
}

/*
 * The hooks also ran for the calls that a filter left out. The trace cannot say how often, so the
 * model cannot take their cost off.
 */
static void find_filters(struct whatif *whatif, const struct trace *trace)
{
	static const char *const options[][2] = { { "-F", "--filter" },
						  { "-N", "--notrace" },
						  { "-D", "--depth" } };
	AUTO_FREE string_array words = { 0 };
	char *storage = text_split_words(trace->options, &words);
	char given[sizeof(" -t -F -N -D --keep-slow")] = "",
	     *end = stpcpy(given, trace->threshold ? " -t" : "");

	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (was_given(&words, options[i][0], options[i][1]))
			end = stpcpy(stpcpy(end, " "), options[i][0]);
	stpcpy(end, trace->has_stand_ins ? " --keep-slow" : "");
	if (*given)
		warnings_add(whatif,
			     "the trace was recorded with%s, so gains may be far off: the calls "
			     "left out "
			     "count as their callers' work, and are not made faster; record with "
			     "--waits and no filter",
			     given);
	free(storage);
}

void warnings_find(struct whatif *whatif, const struct waits *waits, struct survey *survey)
{
	find_filters(whatif, waits->trace);
	find_outside(whatif, waits, survey);
	find_spinning(whatif, waits, survey);
}
