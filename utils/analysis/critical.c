#include "utils/analysis/critical.h"

#include <sys/param.h>

/* A call path with less than one part in this many of the length is slight. */
#define SLIGHT 100

#define NO_NODE UINT32_MAX

struct frame {
	uint32_t function;
	uint32_t node;	  /* it gets one once it has time on the path */
	uint32_t imports; /* how many it is or is in */
};

struct follower {
	struct critical *critical;
	const struct waits *waits;
	hold_array *paths; /* by thread */
	ARRAY(struct critical_step) nodes;

	/* Of the thread in hand. */
	uint32_t thread;
	size_t next;
	uint64_t time;
	struct state_cursor cursor;
	ARRAY(struct frame) stack;
};

static void merge(struct critical_step *into, const struct critical_step *step)
{
	if (!step->end)
		return;
	into->is_shared |= step->is_shared || (into->end && into->thread != step->thread);
	if (!into->end || step->start < into->start) {
		into->start = step->start;
		into->thread = step->thread;
	}
	into->end = MAX(into->end, step->end);
	for (size_t i = 0; i < WAIT_STATES; i++)
		into->times.of[i] += step->times.of[i];
}

static struct critical_step *current_node(struct follower *follower)
{
	struct frame *stack = follower->stack.items;
	size_t known = follower->stack.count;

	while (known && stack[known - 1].node == NO_NODE)
		known--;

	uint32_t node = known ? stack[known - 1].node : TREE_ROOT;

	/* What an imported module imports in turn counts as its own. */
	for (; known < follower->stack.count; known++)
		node = stack[known].node = stack[known].imports > 1
						   ? node
						   : tree_child(&follower->critical->tree, node,
								stack[known].function);
	while (follower->nodes.count <= node)
		array_add(&follower->nodes);
	return &follower->nodes.items[node];
}

static void pass_time(struct follower *follower, uint64_t time)
{
	const hold_array *path = &follower->paths[follower->thread];

	for (; follower->next < path->count && path->items[follower->next].start < time;
	     follower->next++) {
		const struct hold *hold = &path->items[follower->next];
		struct critical_step step = { .thread = follower->thread,
					      .start = MAX(hold->start, follower->time),
					      .end = MIN(hold->end, time) };
		struct state_times before;

		if (step.start < step.end) {
			state_cursor_read(&follower->cursor, step.start, &before);
			state_cursor_read(&follower->cursor, step.end, &step.times);
			for (size_t i = 0; i < WAIT_STATES; i++)
				step.times.of[i] -= before.of[i];
			merge(current_node(follower), &step);
		}
		if (hold->end > time)
			break;
	}
	follower->time = time;
}

/* Also through the threads that have no calls. */
static void skip_to_thread(struct follower *follower, uint32_t thread)
{
	while (follower->thread < thread) {
		pass_time(follower, UINT64_MAX);
		follower->thread++;
		follower->next = follower->time = 0;
		follower->cursor = (struct state_cursor){
			.thread = &follower->waits->threads[follower->thread]
		};
	}
}

static int compare_steps(const void *left, const void *right)
{
	return ORDER(((const struct critical_step *)left)->start,
		     ((const struct critical_step *)right)->start);
}

/* A parent comes before its children, so going backwards gathers what is slight. */
static void choose_steps(struct follower *follower)
{
	struct critical *critical = follower->critical;

	for (uint32_t node = (uint32_t)follower->nodes.count; node--;) {
		struct critical_step *step = &follower->nodes.items[node];
		uint64_t time = states_total(&step->times);

		step->node = node;
		if (node != TREE_ROOT && time < critical->length / SLIGHT)
			merge(&follower->nodes.items[critical->tree.nodes.items[node].parent],
			      step);
		else if (time)
			*array_add(&critical->steps) = *step;
	}
	array_sort(&critical->steps, compare_steps);
}

void critical_collect(struct critical *critical, const struct waits *waits,
		      const struct filter *filter)
{
	struct trace *trace = waits->trace;
	struct follower follower = { .critical = critical,
				     .waits = waits,
				     .paths = memory_zeroed(trace->threads.count,
							    sizeof(hold_array)),
				     .cursor = { .thread = waits->threads } };
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	hold_array path = { 0 };

	*critical = (struct critical){ 0 };
	tree_init(&critical->tree);
	waits_critical_path(waits, &path);
	array_for_each(hold, &path) {
		*array_add(&follower.paths[hold->thread]) = *hold;
		critical->length += hold->end - hold->start;
		critical->handovers += hold > path.items && hold[-1].thread != hold->thread;
	}
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		skip_to_thread(&follower, (uint32_t)(batch.thread - trace->threads.items));
		for (const struct walk_event *event = batch.events;
		     event < batch.events + batch.count; event++) {
			uint32_t imports =
				follower.stack.count ? array_last(&follower.stack)->imports : 0;

			pass_time(&follower, event->time);
			if (event->flags & WALK_EXIT)
				follower.stack.count -= follower.stack.count > 0;
			else
				*array_add(&follower.stack) = (struct frame){
					event->function, NO_NODE,
					imports + (event->function == FUNCTION_IMPORT)
				};
		}
	}
	skip_to_thread(&follower, (uint32_t)trace->threads.count);
	choose_steps(&follower);
	walk_free(walk);
	for (size_t i = 0; i < trace->threads.count; i++)
		free(follower.paths[i].items);
	free(follower.paths);
	free(follower.nodes.items);
	free(follower.stack.items);
	free(path.items);
}

void critical_free(struct critical *critical)
{
	tree_free(&critical->tree);
	free(critical->steps.items);
}
