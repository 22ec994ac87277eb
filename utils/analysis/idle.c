#include "utils/analysis/idle.h"

#include <sys/param.h>

/* On whose behalf a frame runs. */
enum context {
	IN_LIBRARY,  /* nobody's: neither the project nor a known loop has called it */
	IN_LOOP,     /* a library's loop, between its jobs */
	IN_STANDING, /* code of the project that lasts, such as main() or a thread's target */
	IN_WORK,     /* a request, a job or a round trip */
	IN_IDLE,
};

struct place {
	uint64_t
		life; /* how long the nearest standing code or single loop lasts, or else the run */
	uint8_t context;
	bool is_served; /* a loop or a job is among its callers */
	bool is_target; /* it is the first function of a thread or a process */
	bool is_async;	/* a coroutine is among its callers, since the last loop */
};

struct survey {
	const struct tree_node *nodes;
	const struct function *functions;
	const uint8_t *roles;
	struct place *places;
	const uint64_t *waited;
};

static bool is_own(const struct survey *survey, uint32_t at)
{
	return at != TREE_ROOT && survey->functions[survey->nodes[at].function].is_own;
}

static bool is_awaited(const struct survey *survey, uint32_t at)
{
	uint32_t parent = survey->nodes[at].parent;

	return parent != TREE_ROOT &&
	       survey->roles[survey->nodes[parent].function] == BLOCKING_AWAIT;
}

static uint64_t mean_of(const struct tree_node *node)
{
	return (node->total + node->tracer) / MAX(node->calls, 1);
}

static bool is_standing(const struct survey *survey, uint32_t at)
{
	const struct tree_node *node = &survey->nodes[at];
	const struct place *above = &survey->places[node->parent];

	return survey->places[at].is_target ||
	       (node->calls <= 1 && !above->is_served && above->context != IN_WORK) ||
	       mean_of(node) >= above->life / 2;
}

/* Such as a queue's pop(): standing code calls it to get work, and then calls another to do it. */
static bool only_fetches(const struct survey *survey, uint32_t at, uint64_t waited)
{
	const struct tree_node *nodes = survey->nodes;
	uint32_t loop = nodes[at].parent;

	if (!survey->places[loop].is_target || survey->places[loop].context != IN_STANDING ||
	    waited <= nodes[at].total / 2)
		return false;
	for (uint32_t other = nodes[loop].first_child; other; other = nodes[other].next_sibling)
		if (other != at && is_own(survey, other) &&
		    nodes[other].calls >= nodes[at].calls / 2)
			return true;
	return false;
}

static bool waits_for_work(const struct survey *survey, uint32_t at, enum blocking_role role)
{
	const struct tree_node *node = &survey->nodes[at];
	const struct place *above = &survey->places[node->parent];
	bool is_direct = is_own(survey, node->parent);

	/* What blocks in a coroutine holds up the whole loop. */
	if (above->is_async && role != BLOCKING_AWAIT && !survey->functions[node->function].awaits)
		return false;
	if (role == BLOCKING_LISTEN || above->context == IN_LOOP)
		return true;
	if (above->context == IN_LIBRARY)
		return role != BLOCKING_READ;
	if (above->context == IN_WORK)
		return is_direct && (role == BLOCKING_POLL || role == BLOCKING_MEET) &&
		       only_fetches(survey, node->parent, node->total);

	/* A library that polls for the project is waiting for an answer. */
	if (role == BLOCKING_POLL)
		return is_direct;

	/* A thread that sleeps again and again is a timer. */
	if (role == BLOCKING_SLEEP)
		return is_direct && above->is_target &&
		       survey->nodes[node->parent].parent != TREE_ROOT &&
		       node->calls > survey->nodes[node->parent].calls;
	return role == BLOCKING_MEET;
}

static enum context context_of(const struct survey *survey, uint32_t at, enum blocking_role role)
{
	enum context above = survey->places[survey->nodes[at].parent].context;

	/* What is inside an <await> is the work that it waits for. */
	if (above == IN_IDLE && is_awaited(survey, at))
		above = IN_LOOP;

	if (is_own(survey, at))
		return is_standing(survey, at) ? IN_STANDING : IN_WORK;
	if (role == BLOCKING_START)
		return IN_LIBRARY;
	if (role == BLOCKING_JOB || blocking_is_trip(role))
		return IN_WORK;

	/* A loop that a request runs waits for that request's answers. */
	if (blocking_is_loop(role))
		return above == IN_WORK ? IN_WORK : IN_LOOP;
	return above != IN_IDLE && blocking_blocks(role) && waits_for_work(survey, at, role)
		       ? IN_IDLE
		       : above;
}

/* As in native code whose calls of libc are not traced. */
static bool waits_unseen(const struct survey *survey, uint32_t at)
{
	const struct place *place = &survey->places[at];

	if (!survey->waited[at] || place->is_async)
		return false;
	if (!is_own(survey, at))
		return place->context == IN_LIBRARY || place->context == IN_LOOP;
	return place->context == IN_STANDING || only_fetches(survey, at, survey->waited[at]);
}

static void place_node(const struct survey *survey, uint32_t at, struct idle_node *result)
{
	const struct tree_node *node = &survey->nodes[at];
	const struct place *above = &survey->places[node->parent];
	struct place *place = &survey->places[at];
	enum blocking_role role = survey->roles[node->function];
	bool is_fresh = role == BLOCKING_START || blocking_is_loop(role) || is_awaited(survey, at);

	place->is_target = node->parent == TREE_ROOT ||
			   survey->roles[survey->nodes[node->parent].function] == BLOCKING_START;
	place->is_served = role != BLOCKING_START &&
			   (above->is_served || role == BLOCKING_JOB || blocking_is_loop(role));
	place->is_async =
		survey->functions[node->function].awaits || (above->is_async && !is_fresh);
	place->context = (uint8_t)context_of(survey, at, role);
	place->life = node->calls <= 1 && (is_own(survey, at) ? place->context == IN_STANDING
							      : blocking_is_loop(role))
			      ? mean_of(node)
			      : above->life;
	result->is_idle = place->context == IN_IDLE ||
			  (place->context == IN_LOOP && role == BLOCKING_OPAQUE_LOOP);
	result->is_first = result->is_idle && (above->context != IN_IDLE || is_awaited(survey, at));
	result->self = result->is_idle ? node->self : 0;

	/* A sample is of time on the CPU. */
	if (survey->functions[node->function].kind == FUNCTION_KIND_SAMPLED)
		*result = (struct idle_node){ 0 };
	else if (survey->waited && place->context != IN_IDLE &&
		 (result->is_idle || waits_unseen(survey, at))) {
		result->self = MIN(survey->waited[at], node->self);
		result->is_idle = result->is_first = true;
	}
}

void idle_find(struct idle *idle, const struct tree *tree, const struct trace *trace)
{
	idle_find_with(idle, tree, trace, NULL);
}

void idle_find_with(struct idle *idle, const struct tree *tree, const struct trace *trace,
		    const uint64_t *waited)
{
	size_t count = tree->nodes.count;
	AUTO_FREE struct place *places = memory_zeroed(count, sizeof(*places));

	*idle = (struct idle){ memory_zeroed(count, sizeof(*idle->nodes)),
			       blocking_find_roles(trace) };

	struct survey survey = { tree->nodes.items, trace->functions.items, idle->roles, places,
				 waited };

	array_for_each(thread, &trace->threads)
		places[TREE_ROOT].life = MAX(places[TREE_ROOT].life,
					     recording_time(thread->recording, thread->last));
	for (uint32_t at = 1; at < count; at++)
		place_node(&survey, at, &idle->nodes[at]);
	for (size_t at = count; at-- > 1;) {
		idle->nodes[at].time += idle->nodes[at].self;
		idle->nodes[survey.nodes[at].parent].time += idle->nodes[at].time;
	}
}

void idle_free(struct idle *idle)
{
	free(idle->nodes);
	free(idle->roles);
}
