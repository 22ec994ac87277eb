#include "utils/analysis/critical.h"

#include <sys/param.h>

/* A call path with less than one part in this many of the length is slight. */
#define SLIGHT 100

#define NO_NODE UINT32_MAX

/* A zeroed one stands for the root. */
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

/* Gives a node to `top`, the innermost open frame, and to those around it that have none. */
static struct critical_step *node_of(struct follower *follower, struct frame *top)
{
	struct frame *frame = top;

	while (frame->node == NO_NODE)
		frame--;

	/* What an imported module imports in turn counts as its own. */
	for (; frame < top; frame++)
		frame[1].node = frame[1].imports > 1 ? frame->node
						     : tree_child(&follower->critical->tree,
								  frame->node, frame[1].function);
	return array_at(&follower->nodes, top->node);
}

static void pass_time(struct follower *follower, struct frame *top, uint64_t time)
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
			merge(node_of(follower, top), &step);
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
		pass_time(follower, &(struct frame){ 0 }, UINT64_MAX);
		follower->thread++;
		follower->next = follower->time = 0;
		follower->cursor = (struct state_cursor){
			.thread = &follower->waits->threads[follower->thread]
		};
	}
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
	array_sort_by(&critical->steps, start);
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
	AUTO_FREE hold_array path = { 0 };

	*critical = (struct critical){ 0 };
	tree_init(&critical->tree);
	waits_critical_path(waits, &path);
	array_for_each(hold, &path) {
		*array_add(&follower.paths[hold->thread]) = *hold;
		critical->length += hold->end - hold->start;
		critical->handovers += hold > path.items && hold[-1].thread != hold->thread;
	}
	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		skip_to_thread(&follower, (uint32_t)(batch.thread - trace->threads.items));
		walk_for_each(event, &batch) {
			struct frame *frame = walk_frame(struct frame, &batch, event);

			pass_time(&follower, event->flags & WALK_EXIT ? frame : frame - 1,
				  event->time);
			if (!(event->flags & WALK_EXIT))
				*frame = (struct frame){ event->function, NO_NODE,
							 frame[-1].imports + (event->function ==
									      FUNCTION_IMPORT) };
		}
	}
	skip_to_thread(&follower, (uint32_t)trace->threads.count);
	choose_steps(&follower);
	walk_end(walk, &trace->gaps);
	for (size_t i = 0; i < trace->threads.count; i++)
		free(follower.paths[i].items);
	free(follower.paths);
	free(follower.nodes.items);
}

void critical_free(struct critical *critical)
{
	tree_free(&critical->tree);
	free(critical->steps.items);
}
