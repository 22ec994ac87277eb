#include "utils/gate/tests.h"

#include <fnmatch.h>
#include <math.h>

#include "utils/analysis/name_table.h"
#include "utils/base/file.h"
#include "utils/gate/fingerprint.h"
#include "utils/gate/normalize.h"

enum part {
	PART_NONE,
	PART_SESSION,
	PART_TEST,    /* with its fixtures */
	PART_FIXTURE, /* its functions give the test no name */
	PART_TEST_MODULE,
	PART_MODULE,
	PART_HELPER, /* any function in a file of tests, which names a test for want of the next */
	PART_BODY,
};

static const char *const runners[] = {
	[PART_SESSION] = "_pytest.config.main _pytest.main.wrap_session "
			 "unittest.main.TestProgram.__init__ unittest.suite.TestSuite.run "
			 "django.test.runner.DiscoverRunner.run_tests",
	[PART_TEST] = "_pytest.runner.runtestprotocol unittest.case.TestCase.run "
		      "django.test.testcases.SimpleTestCase.__call__",
	[PART_FIXTURE] = "_pytest.fixtures.FixtureDef.execute _pytest.fixtures.FixtureDef.finish "
			 "_pytest.runner.SetupState.setup _pytest.runner.SetupState.teardown_exact",
};

#define TEST_FILES "@(test*|*_test|*_tests|conftest).py"

/* What the runner calls for a test, such as setUp, compared with the side BEFORE. */
struct fixture {
	bool is_seen;
	bool is_shared;
	bool is_edited;
	bool is_autouse; /* only known if it is edited */
	uint32_t test;
};

/* Whose calls a frame makes. */
enum owner {
	OWNER_BY_TIME, /* nothing above it on its stack tells */
	OWNER_NONE,
	OWNER_SET_UP,
	OWNER_FIXTURE, /* one that tests share */
	OWNER_TEST,    /* the one that this thread is running */
};

struct frame {
	uint32_t node;
	enum owner owner;
	uint32_t fixture; /* the test that stands for it, if that is the owner */
	bool is_fixture;
	bool is_in_project; /* since the test began */
	bool begins;	    /* a session or a test */
};

/* A time in which a process ran a test, or a whole session. */
struct window {
	uint64_t start;
	uint64_t end;
	uint32_t test;
};

typedef ARRAY(struct window) window_array;

/* Each is in order. */
struct windows {
	window_array tests;
	window_array sessions;
};

/* One run of a test. Its name is not known until its function is called. */
struct run {
	uint32_t function;
	bool has_edited_fixture;
};

/*
 * Django calls an async test's function in another thread, which is walked later. Until then, the
 * run's place in `pending` with this bit stands for the test.
 */
#define PENDING (1u << 31)

struct tally {
	uint32_t test;
	uint32_t edge;
	double calls;
};

struct finder {
	struct comparison *comparison;
	enum side side;
	const struct trace *trace;
	struct tree *tree;
	uint8_t *parts;		  /* by function */
	struct fixture *fixtures; /* likewise */
	struct windows *windows;  /* by process */
	MAP(struct tally) tallies;
	struct sources sources;
	uint32_t set_up;
	struct intern known; /* the fingerprints that the side BEFORE has */

	ARRAY(struct run) pending;

	/* Of the test that is running. */
	struct run run;
	double *calls; /* by edge */
	number_array called;
};

static enum part find_part(const struct name_table *table, const struct function *function)
{
	enum part part = function->is_own ? PART_NONE : name_table_find(table, function->name);

	if (part || function->kind != FUNCTION_KIND_PYTHON || function->file[0] == '<')
		return part;

	bool is_in_tests = !function->is_stdlib &&
			   fnmatch(TEST_FILES, path_base(function->file), FNM_EXTMATCH) == 0;

	if (normalize_role(function) == ROLE_MODULE)
		return is_in_tests ? PART_TEST_MODULE : PART_MODULE;
	if (!is_in_tests && !function->is_own)
		return PART_NONE;
	if (fnmatch("test*", name_last_part(function->name), 0) == 0)
		return PART_BODY;
	if (fnmatch("@(setUp|asyncSetUp)", name_last_part(function->name), FNM_EXTMATCH) == 0)
		return PART_FIXTURE;
	return is_in_tests && function->is_own ? PART_HELPER : PART_NONE;
}

/* False if the trace has no runner of tests. */
static bool find_parts(struct finder *finder)
{
	AUTO(name_table_free) struct name_table table = name_table_new(runners, COUNT_OF(runners));
	const struct trace *trace = finder->trace;
	bool has_tests = false;

	for (size_t i = 0; i < trace->functions.count; i++) {
		enum part part = find_part(&table, &trace->functions.items[i]);

		has_tests |= part == PART_TEST;
		finder->parts[i] = (uint8_t)part;
	}
	return has_tests;
}

static struct windows *windows_of(const struct finder *finder, const struct process *process)
{
	return &finder->windows[process - finder->trace->processes.items];
}

static const struct window *find_window(const window_array *windows, uint64_t time)
{
	size_t low = 0, high = windows->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (windows->items[middle].end < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low < windows->count && windows->items[low].start <= time ? &windows->items[low]
									 : NULL;
}

/* The thread that runs the tests begins before those that they start, and so is walked first. */
static const struct window *window_at(const struct finder *finder, const struct process *process,
				      uint64_t time)
{
	const struct window *found = NULL;

	for (; process && !found; process = process->parent) {
		found = find_window(&windows_of(finder, process)->tests, time);
		if (!found)
			found = find_window(&windows_of(finder, process)->sessions, time);
	}
	return found;
}

static void tally(struct finder *finder, uint32_t test, uint32_t edge, double calls)
{
	const uint32_t key[] = { test, edge };
	struct tally *tally = map_at(&finder->tallies, key, sizeof(key));

	*tally = (struct tally){ test, edge, tally->calls + calls };
}

static void count_on(struct finder *finder, const struct thread *thread, const struct frame *frame,
		     uint64_t time, uint32_t edge, double calls)
{
	enum owner owner = frame->owner;
	const struct window *window;

	if (edge == NO_EDGE || !calls)
		return;
	if (owner == OWNER_TEST) {
		if (!finder->calls[edge])
			*array_add(&finder->called) = edge;
		finder->calls[edge] += calls;
	} else if (owner == OWNER_SET_UP || owner == OWNER_FIXTURE) {
		tally(finder, owner == OWNER_SET_UP ? finder->set_up : frame->fixture, edge, calls);
	} else if (owner == OWNER_BY_TIME && (window = window_at(finder, thread->process, time))) {
		tally(finder, window->test, edge, calls);
	}
}

/* Finds or adds the test that is named after this function, and gives it its fingerprint. */
static uint32_t test_of(struct finder *finder, uint32_t index, const char *prefix)
{
	struct comparison *comparison = finder->comparison;
	const struct function *function = &finder->trace->functions.items[index];
	uint32_t compared = normalize_function(comparison, finder->side, finder->trace, function);
	AUTO_FREE char *name =
		memory_format("%s%s", prefix, comparison->functions.items[compared].name);
	uint32_t test = comparison_test(comparison, name);

	if (!comparison->tests.items[test].sides[finder->side].runs)
		comparison->tests.items[test].sides[finder->side].fingerprint =
			fingerprint_function(&finder->sources, finder->trace, function);
	return test;
}

static struct fixture find_fixture(struct finder *finder, uint32_t index)
{
	const struct function *function = &finder->trace->functions.items[index];
	struct fixture fixture = {
		.is_seen = true,
		.is_shared = fingerprint_is_shared(&finder->sources, finder->trace, function),
		.test = test_of(finder, index, TESTS_FIXTURE),
	};
	uint32_t hash =
		finder->comparison->tests.items[fixture.test].sides[finder->side].fingerprint;

	fixture.is_edited = hash && finder->known.keys.count &&
			    intern_find(&finder->known, &hash, sizeof(hash)) == INTERN_ABSENT;
	fixture.is_autouse = fixture.is_edited &&
			     fingerprint_is_autouse(&finder->sources, finder->trace, function);
	return fixture;
}

/*
 * An edited fixture may give its tests other data, so they differ. One that runs unasked seldom
 * gives them any, and may run for them all, so only its own calls are left out.
 */
static void enter_fixture(struct finder *finder, struct frame *frame, uint32_t function,
			  bool is_call)
{
	struct fixture *fixture = &finder->fixtures[function];

	if (!fixture->is_seen)
		*fixture = find_fixture(finder, function);

	uint64_t *runs = &finder->comparison->tests.items[fixture->test].sides[finder->side].runs;

	*runs += !*runs || (fixture->is_shared && is_call);
	finder->run.has_edited_fixture |= fixture->is_edited && !fixture->is_autouse;
	frame->fixture = fixture->test;
	if (fixture->is_shared)
		frame->owner = OWNER_FIXTURE;
	else if (fixture->is_autouse)
		frame->owner = OWNER_SET_UP;
}

static void name_pending(struct finder *finder, const struct thread *thread,
			 const struct walk_event *event)
{
	const struct window *window = window_at(finder, thread->process, event->time);
	struct run *run = window && window->test & PENDING
				  ? &finder->pending.items[window->test & ~PENDING]
				  : NULL;

	if (run && finder->parts[run->function] != PART_BODY)
		run->function = event->function;
}

static void enter(struct finder *finder, const struct thread *thread, struct frame *frame,
		  const struct walk_event *event)
{
	enum part part = finder->parts[event->function];
	bool is_call = !(event->flags & WALK_NOT_A_CALL);
	enum owner outer = frame[-1].owner;

	*frame = (struct frame){
		.node = tree_child(finder->tree, frame[-1].node, event->function),
		.owner = outer,
		.fixture = frame[-1].fixture,
		.is_in_project = frame[-1].is_in_project,
		.is_fixture = frame[-1].is_fixture || part == PART_FIXTURE,
	};

	/* A test may run a session of its own, in a thread or a child too. */
	if (is_call && (part == PART_SESSION || part == PART_TEST) &&
	    (outer == OWNER_BY_TIME || (outer == OWNER_SET_UP && part == PART_TEST))) {
		const struct window *window = window_at(finder, thread->process, event->time);

		frame->begins = !window || window->test == finder->set_up;
		if (frame->begins)
			frame->owner = part == PART_TEST ? OWNER_TEST : OWNER_SET_UP;
	} else if (part == PART_MODULE) {
		frame->owner = OWNER_NONE;
	} else if (part == PART_TEST_MODULE) {
		frame->owner = OWNER_SET_UP;
	}
	if (frame->owner == OWNER_TEST && !frame->is_fixture && part >= PART_HELPER &&
	    part > finder->parts[finder->run.function])
		finder->run.function = event->function;
	if (frame->owner == OWNER_BY_TIME && part == PART_BODY)
		name_pending(finder, thread, event);
	if (frame->owner == OWNER_TEST && finder->trace->functions.items[event->function].is_own) {
		if (!frame[-1].is_in_project && (frame->is_fixture || part == PART_HELPER))
			enter_fixture(finder, frame, event->function, is_call);
		frame->is_in_project = true;
	}

	/* A trace that is still being recorded may have grown since its tree was made. */
	if (is_call && frame->node < finder->comparison->counted_nodes.count) {
		const struct counted_node *node =
			&finder->comparison->counted_nodes.items[frame->node];

		count_on(finder, thread, frame, event->time, node->direct, node->share);
		count_on(finder, thread, frame, event->time, node->other, node->share);
	}
}

/* Returns the test. */
static uint32_t add_run(struct finder *finder, const struct run *run)
{
	struct comparison *comparison = finder->comparison;
	uint32_t index = run->function ? test_of(finder, run->function, "")
				       : comparison_test(comparison, TESTS_UNNAMED);
	struct test_side *test = &comparison->tests.items[index].sides[finder->side];

	test->runs++;
	test->has_edited_fixture |= run->has_edited_fixture;
	return index;
}

static uint32_t end_test(struct finder *finder)
{
	uint32_t index = PENDING | (uint32_t)finder->pending.count;

	if (finder->parts[finder->run.function] == PART_BODY)
		index = add_run(finder, &finder->run);
	else
		*array_add(&finder->pending) = finder->run;
	array_for_each(edge, &finder->called) {
		tally(finder, index, *edge, finder->calls[*edge]);
		finder->calls[*edge] = 0;
	}
	finder->called.count = 0;
	finder->run = (struct run){ FUNCTION_UNKNOWN, false };
	return index;
}

static void settle_pending(struct finder *finder)
{
	AUTO_FREE number_array tests = { 0 };

	array_for_each(run, &finder->pending)
		*array_add(&tests) = add_run(finder, run);
	for (size_t i = 0; i < finder->tallies.count; i++) {
		struct tally found = finder->tallies.items[i];

		if (found.test & PENDING) {
			finder->tallies.items[i] = (struct tally){ finder->set_up, found.edge, 0 };
			tally(finder, tests.items[found.test & ~PENDING], found.edge, found.calls);
		}
	}
}

static void leave(struct finder *finder, const struct thread *thread, const struct frame *frame,
		  const struct walk_event *event)
{
	bool is_test = frame->owner == OWNER_TEST;
	struct window window = { event->time - event->duration, event->time,
				 is_test ? end_test(finder) : finder->set_up };

	if (thread->process) {
		struct windows *windows = windows_of(finder, thread->process);
		window_array *list = is_test ? &windows->tests : &windows->sessions;

		if (!list->count || array_last(list)->end <= window.start)
			*array_add(list) = window;
	}
}

static void walk_tests(struct finder *finder, struct trace *trace, const struct filter *filter)
{
	struct filter recorded = *filter;

	recorded.is_net = false;

	struct walk *walk = walk_new(trace, &recorded, WALK_BY_THREAD);

	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		walk_for_each(event, &batch) {
			struct frame *frame = walk_frame(struct frame, &batch, event);

			if (!(event->flags & WALK_EXIT))
				enter(finder, batch.thread, frame, event);
			else if (frame->begins)
				leave(finder, batch.thread, frame, event);
		}
	}
	walk_end(walk, &trace->gaps);
}

static void store_tallies(struct finder *finder)
{
	struct comparison *comparison = finder->comparison;

	comparison->tests.items[finder->set_up].sides[finder->side].runs = 1;
	array_for_each(tally, &finder->tallies) {
		struct test_side *test = &comparison->tests.items[tally->test].sides[finder->side];
		uint64_t calls = (uint64_t)llround(tally->calls);

		if (calls && !comparison->edges.items[tally->edge].varies[finder->side])
			*array_add(&test->calls) = (struct edge_calls){ tally->edge, calls };
	}
}

void tests_collect(struct comparison *comparison, enum side side, struct trace *trace,
		   const struct filter *filter, struct tree *tree)
{
	if (comparison->sides[side].is_excerpt)
		return;

	AUTO_FREE uint8_t *parts = memory_zeroed(trace->functions.count, 1);
	struct finder finder = { comparison, side, trace, tree, .parts = parts };

	array_for_each(test, &comparison->tests)
		test->sides[side].runs = test->sides[side].calls.count = 0;
	if (!find_parts(&finder))
		return;
	array_for_each(test, &comparison->tests)
		if (test->sides[BEFORE].runs && test->sides[BEFORE].fingerprint)
			intern_add(&finder.known, &test->sides[BEFORE].fingerprint,
				   sizeof(uint32_t));
	finder.fixtures = memory_zeroed(trace->functions.count, sizeof(*finder.fixtures));
	finder.windows = memory_zeroed(trace->processes.count, sizeof(*finder.windows));
	finder.calls = memory_zeroed(comparison->edges.count, sizeof(*finder.calls));
	finder.set_up = comparison_test(comparison, TESTS_SET_UP);
	walk_tests(&finder, trace, filter);
	settle_pending(&finder);
	store_tallies(&finder);
	for (size_t i = 0; i < trace->processes.count; i++) {
		free(finder.windows[i].tests.items);
		free(finder.windows[i].sessions.items);
	}
	free(finder.windows);
	free(finder.calls);
	free(finder.called.items);
	free(finder.fixtures);
	free(finder.pending.items);
	intern_free(&finder.known);
	map_free(&finder.tallies);
	sources_free(&finder.sources);
}
