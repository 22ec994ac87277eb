#include "utils/whatif/survey.h"

#include <sys/param.h>

#include "utils/trace/suspensions.h"

#include "utils/base/map.h"
#include "utils/format/name.h"
#include "utils/whatif/work.h"

/* A loop or a call is long if it is one part in this many of the run. */
#define LONG 20

/* A loop is tight if each of its functions comes again within this many events. */
#define TIGHT 24

static const char *const polling_names[] = {
	"is_set", "isSet",     "is_alive",     "empty",	     "qsize",	     "locked",
	"done",	  "ready",     "poll",	       "get_nowait", "sched_yield",  "sleep",
	"time",	  "monotonic", "perf_counter", "time_ns",    "monotonic_ns", "perf_counter_ns",
};

struct frame {
	uint32_t function;
	uint64_t cpu;
	uint64_t on_path;
	uint64_t in_own;
};

struct surveyor {
	struct survey *survey;
	const struct waits *waits;
	const bool *is_region;
	uint64_t long_time;
	hold_array *paths;	 /* by thread */
	uint64_t *seen_at;	 /* by function: the number of its last event */
	bool *is_library_module; /* by function */
	bool *polls;		 /* by function */
	uint64_t events;
	MAP(number_array) unfinished; /* by thread and lane: instances */

	/* Of the thread in hand. */
	uint32_t thread;
	struct wait_cursor cursor;
	size_t next_hold;
	uint64_t on_path; /* before that one */
	size_t modules;	  /* how many of its open frames are the bodies of libraries' modules */
	size_t forked;	  /* how many of them it inherited */
	struct tight_loop loop;
	uint64_t loop_events;
	uint64_t loop_polls;
	size_t loop_depth;
	uint64_t cpu;
};

static bool is_polling(const struct function *function)
{
	const char *dot = strrchr(function->name, '.'), *name = dot ? dot + 1 : function->name;

	for (size_t i = 0; function->is_standard && i < COUNT_OF(polling_names); i++)
		if (strcmp(name, polling_names[i]) == 0)
			return true;
	return false;
}

static uint64_t time_on_path(struct surveyor *surveyor, uint64_t time)
{
	const hold_array *path = &surveyor->paths[surveyor->thread];

	for (; surveyor->next_hold < path->count; surveyor->next_hold++) {
		const struct hold *hold = &path->items[surveyor->next_hold];

		if (time < hold->end)
			return surveyor->on_path + time - MIN(hold->start, time);
		surveyor->on_path += hold->end - hold->start;
	}
	return surveyor->on_path;
}

/* One instance of a region goes on through its suspensions. */
static void take_region(struct surveyor *surveyor, const struct walk_event *event)
{
	const uint32_t key[] = { surveyor->thread, event->lane };
	number_array *open = map_at(&surveyor->unfinished, key, sizeof(key));
	struct moment now = { event->time, surveyor->thread };

	if (!(event->flags & (WALK_EXIT | WALK_NOT_A_CALL))) {
		*array_add(open) = (uint32_t)surveyor->survey->instances.count;
		*array_add(&surveyor->survey->instances) = (struct instance){ .begin = now };
	} else if ((event->flags & WALK_EXIT) &&
		   !(event->flags & (WALK_SUSPEND | WALK_INHERITED)) && open->count) {
		struct instance *instance =
			&surveyor->survey->instances.items[open->items[--open->count]];

		instance->end =
			event->flags & (WALK_UNFINISHED | WALK_CUT_END) ? instance->end : now;
	}
}

static void end_loop(struct surveyor *surveyor, uint64_t time)
{
	struct tight_loop *loop = &surveyor->loop;

	loop->polls = surveyor->loop_events > TIGHT &&
		      TIGHT * surveyor->loop_polls >= surveyor->loop_events &&
		      loop->cpu / surveyor->loop_events < 1000;
	if (loop->cpu >= surveyor->long_time) {
		*array_add(&surveyor->survey->loops) = *loop;
		*array_add(&surveyor->survey->long_ends) =
			(struct moment){ loop->when.end, loop->when.thread };
	}
	*loop = (struct tight_loop){ .when = { time, time, surveyor->thread } };
	surveyor->loop_events = surveyor->loop_polls = 0;
	surveyor->loop_depth = SIZE_MAX;
}

/* A loop is that of the outermost function that it runs in. */
static void follow_loop(struct surveyor *surveyor, const struct frame *frame,
			const struct walk_event *event, uint64_t cpu)
{
	uint64_t *seen_at = &surveyor->seen_at[event->function];
	bool is_exit = event->flags & WALK_EXIT;
	size_t open = event->depth + is_exit; /* frames, just before the event */
	bool is_long = cpu - surveyor->cpu >= surveyor->long_time;

	if (is_long)
		end_loop(surveyor, surveyor->loop.when.end);
	if (open && open < surveyor->loop_depth) {
		surveyor->loop_depth = open;
		surveyor->loop.function = is_exit ? event->function : frame[-1].function;
	}
	surveyor->loop.cpu += cpu - surveyor->cpu;
	surveyor->loop.when.end = event->time;
	surveyor->loop_events++;
	surveyor->loop_polls += surveyor->polls[event->function];
	surveyor->cpu = cpu;
	if (is_long || ++surveyor->events - *seen_at > TIGHT)
		end_loop(surveyor, event->time);
	*seen_at = surveyor->events;
}

static void take_exit(struct surveyor *surveyor, struct frame *frame,
		      const struct walk_event *event, uint64_t cpu, uint64_t on_path)
{
	struct survey_weight *weight = &surveyor->survey->weights[event->function];
	bool is_standard = surveyor->waits->trace->functions.items[event->function].is_standard;
	bool is_forked = event->depth < surveyor->forked;

	if (is_forked || !--weight->open) {
		weight->cpu += cpu - frame->cpu;
		weight->on_path += on_path - frame->on_path;
		weight->in_own += frame->in_own;
	}
	if (cpu - frame->cpu >= surveyor->long_time)
		*array_add(&surveyor->survey->long_ends) =
			(struct moment){ event->time, surveyor->thread };
	surveyor->forked -= is_forked;
	surveyor->modules -= surveyor->is_library_module[event->function];
	if (is_forked)
		frame[-1] = (struct frame){ frame[-1].function, cpu, on_path, 0 };
	else
		frame[-1].in_own += is_standard ? frame->in_own : cpu - frame->cpu;
}

static void take_batch(struct surveyor *surveyor, const struct walk_batch *batch)
{
	uint32_t thread = (uint32_t)(batch->thread - surveyor->waits->trace->threads.items);

	if (!surveyor->cursor.thread || thread != surveyor->thread) {
		surveyor->thread = thread;
		surveyor->cursor =
			(struct wait_cursor){ .thread = &surveyor->waits->threads[thread] };
		surveyor->next_hold = surveyor->on_path = 0;
		surveyor->cpu = wait_cursor_cpu(&surveyor->cursor, batch->events->time);
		end_loop(surveyor, batch->events->time);
	}
	walk_for_each(event, batch) {
		struct frame *frame = walk_frame(struct frame, batch, event);
		uint64_t cpu = wait_cursor_cpu(&surveyor->cursor, event->time);
		uint64_t on_path = time_on_path(surveyor, event->time);

		follow_loop(surveyor, frame, event, cpu);
		if (surveyor->is_region && surveyor->is_region[event->function])
			take_region(surveyor, event);
		if (event->flags & WALK_EXIT) {
			take_exit(surveyor, frame, event, cpu, on_path);
			continue;
		}
		surveyor->survey->weights[event->function].is_outside_imports |= !surveyor->modules;
		surveyor->survey->weights[event->function].is_called_by_project |=
			surveyor->waits->trace->functions.items[frame[-1].function].is_own;
		surveyor->modules += surveyor->is_library_module[event->function];
		if (work_is_forked_frame(batch->thread, event) && surveyor->forked == event->depth)
			surveyor->forked++;
		else
			surveyor->survey->weights[event->function].open++;
		*frame = (struct frame){ event->function, cpu, on_path, 0 };
	}
}

/* `path` holds the thread's stretches of the critical path. */
static void add_up_unexplained(struct survey *survey, const struct waits *waits, size_t thread,
			       const hold_array *path)
{
	const struct wait *list = waits->threads[thread].list.items;
	size_t next = 0, count = waits->threads[thread].list.count;

	array_for_each(hold, path) {
		while (next < count && list[next].end <= hold->end) {
			const struct wait *wait = &list[next++];
			const struct sync *sync = syncs_at(waits->syncs, wait->sync);
			enum wait_reason reason = wait->timed_out ? REASON_SLEEP : wait->reason;

			/* The model simulates an event loop's timers, so they need no warning. */
			if (wait->reason == REASON_SLEEP && sync && sync->detail == CAUSE_POLL)
				continue;
			if (wait->waker == WAITS_NO_THREAD &&
			    !(sync && (sync->flags & SYNC_IS_EXPLAINED) &&
			      wait->reason != REASON_PROCESS))
				survey->unexplained[reason] +=
					wait->off - wait_off_until(wait, hold->start);
		}
	}
}

static void drop_unfinished(struct survey *survey)
{
	size_t kept = 0;

	array_for_each(instance, &survey->instances)
		if (instance->end.time)
			survey->instances.items[kept++] = *instance;
	survey->instances.count = kept;
}

static void add_suspension(void *survey, const struct suspended_call *call)
{
	if (call->is_outermost)
		((struct survey *)survey)->weights[call->function].awaited += call->suspended;
}

static void weigh_awaits(struct survey *survey, struct trace *trace)
{
	AUTO(suspensions_free)
	struct suspensions suspensions = { .add = add_suspension, .context = survey };

	suspensions_find(&suspensions, trace, &(struct filter){ .all_frames = true });
}

void survey_make(struct survey *survey, const struct waits *waits, const bool *is_region)
{
	struct trace *trace = waits->trace;
	const struct filter everything = { .all_frames = true };
	AUTO_FREE hold_array path = { 0 };
	struct surveyor surveyor = {
		.survey = survey,
		.waits = waits,
		.is_region = is_region,
		.long_time = waits->threads[waits->last_thread].end / LONG + 1,
		.paths = memory_zeroed(trace->threads.count, sizeof(hold_array)),
		.seen_at = memory_zeroed(trace->functions.count, sizeof(uint64_t)),
		.polls = memory_zeroed(trace->functions.count, sizeof(bool)),
		.is_library_module = memory_zeroed(trace->functions.count, sizeof(bool)),
		.events = TIGHT,
	};

	*survey = (struct survey){ .weights = memory_zeroed(trace->functions.count,
							    sizeof(struct survey_weight)) };
	waits_critical_path(waits, &path);
	array_for_each(hold, &path)
		*array_add(&surveyor.paths[hold->thread]) = *hold;
	for (size_t i = 0; i < trace->functions.count; i++) {
		const struct function *function = &trace->functions.items[i];

		surveyor.polls[i] = is_polling(function);
		surveyor.is_library_module[i] = !function->is_own &&
						strcmp(function->qualname, "<module>") == 0 &&
						strcmp(function->module, NAME_MAIN_MODULE) != 0;
	}

	struct walk *walk = walk_new(trace, &everything, WALK_BY_THREAD);

	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		take_batch(&surveyor, &batch);
	end_loop(&surveyor, 0);
	walk_end(walk, &trace->gaps);
	weigh_awaits(survey, waits->trace);
	drop_unfinished(survey);
	for (size_t i = 0; i < trace->threads.count; i++) {
		add_up_unexplained(survey, waits, i, &surveyor.paths[i]);
		free(surveyor.paths[i].items);
	}
	array_for_each(open, &surveyor.unfinished)
		free(open->items);
	map_free(&surveyor.unfinished);
	free(surveyor.paths);
	free(surveyor.seen_at);
	free(surveyor.polls);
	free(surveyor.is_library_module);
}

void survey_free(struct survey *survey)
{
	free(survey->weights);
	free(survey->instances.items);
	free(survey->loops.items);
	free(survey->long_ends.items);
}
