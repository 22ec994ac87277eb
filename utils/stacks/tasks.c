#include "utils/stacks/tasks.h"

#include <inttypes.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"
#include "utils/stacks/code.h"

#define WORD sizeof(uint64_t)

#define MAX_TASKS (1u << 20)
#define MAX_AWAIT_DEPTH 4096
#define MAX_GATHER_DEPTH 16
#define AWAIT_COST 64

/* The loop may be changing what is read, so a reading that makes no sense is repeated. */
#define TRIES 8

/* In a task, past its waiter. */
#define TASK_COROUTINE 8
#define TASK_NAME 16 /* 3.8+ */
#define TASK_NODE 32 /* 3.14+: its place in a list, as a pointer to the next and one back */

/* The heads of those lists move in patch releases. They are within this much of these places. */
#define THREAD_SEARCHED 64
#define INTERPRETER_SEARCHED 32768

/* What is known of one task. */
struct found {
	uint64_t address;
	struct stack_task task;
	address_array awaited;
};

struct reader {
	struct cpython *python;
	MAP(struct running {
		const struct stack_thread *thread;
		size_t depth;
	})
	running; /* by frame */
	ARRAY(struct found) found;
};

static bool is_task_in_c(const struct cpython *python, uint64_t object)
{
	return object_base(python, object, "_asyncio.Task");
}

static void list_weak_set(const struct cpython *python, uint64_t set, address_array *tasks)
{
	size_t first = tasks->count;

	object_items(python, object_attribute(python, set, "data"), tasks);
	for (size_t i = first; i < tasks->count; i++)
		tasks->items[i] = object_field(python, tasks->items[i], WEAK_OBJECT);
}

/* In 3.6 each class of tasks has a set: Python's in an attribute, and C's in a variable. */
static void list_from_classes(const struct cpython *python, struct images *images, uint64_t module,
			      address_array *tasks)
{
	uint64_t in_python = object_attribute(python, module, "_PyTask");
	AUTO_FREE address_array pointers = { 0 };

	*array_add(&pointers) = object_attribute(python, in_python, "_all_tasks");
	array_for_each(image, &images->all)
		if (image == python->image || text_starts_with(path_base(image->path), "_asyncio."))
			cpython_list_pointers(images, image, &pointers);
	array_for_each(pointer, &pointers)
		if (object_is(python, *pointer, "WeakSet"))
			list_weak_set(python, *pointer, tasks);
}

/* From 3.14. False if the list does not lead back to its head. */
static bool list_linked(const struct cpython *python, uint64_t head, uint64_t node,
			address_array *tasks)
{
	for (uint64_t at = head, next; tasks->count < MAX_TASKS; at = next) {
		next = target_word(python->target, at);
		if (target_word(python->target, next + WORD) != at)
			return false;
		if (next == head)
			return true;
		*array_add(tasks) = next - node;
	}
	return false;
}

static void list_linked_near(const struct cpython *python, uint64_t start, size_t size,
			     uint64_t node, address_array *tasks)
{
	for (uint64_t head = start; head < start + size; head += WORD) {
		uint64_t first = target_word(python->target, head);

		if (target_word(python->target, first + WORD) != head ||
		    !is_task_in_c(python, first - node))
			continue;
		for (int try = 1; !list_linked(python, head, node, tasks) && try < TRIES; try++)
			target_refresh(python->target);
	}
}

/* Some may be listed twice, and some be no tasks. */
static void list_tasks(const struct cpython *python, struct images *images,
		       const python_threads *threads, address_array *tasks)
{
	const struct python_layout *layout = &python->layout;
	uint64_t node = 0;

	array_for_each(interpreter, &python->interpreters) {
		uint64_t module = cpython_module(python, *interpreter, "asyncio.tasks");
		uint64_t future = object_attribute(
			python, cpython_module(python, *interpreter, "_asyncio"), "Future");

		list_weak_set(python, object_attribute(python, module, "_all_tasks"), tasks);
		list_weak_set(python, object_attribute(python, module, "_scheduled_tasks"), tasks);
		object_items(python, object_attribute(python, module, "_eager_tasks"), tasks);
		if (module && layout->version == PY(3, 6))
			list_from_classes(python, images, module, tasks);
		if (future && layout->thread_task) {
			node = object_field(python, future, TYPE_BASICSIZE) + layout->task_waiter +
			       TASK_NODE;
			list_linked_near(python, *interpreter, INTERPRETER_SEARCHED, node, tasks);
		}
	}
	for (size_t i = 0; node && i < threads->count; i++)
		list_linked_near(python, threads->items[i].state + layout->thread_task,
				 THREAD_SEARCHED, node, tasks);
}

enum progress {
	NO_COROUTINE, /* such as one of Cython's */
	CREATED,
	SUSPENDED,
	EXECUTING,
	FINISHED,
};

static bool is_any(const struct cpython *python, uint64_t object, const char *const *types)
{
	struct type_name name = object_name_of_type(python, object_type(python, object));

	while (*types && strcmp(*types, name.text) != 0)
		types++;
	return *types != NULL;
}

/* The coroutine or generator that an awaited object is or wraps, or 0. */
static uint64_t unwrap(const struct cpython *python, uint64_t object)
{
	static const char *const coroutines[] = { "coroutine", "generator", "async_generator",
						  NULL };
	static const char *const wrappers[] = { "coroutine_wrapper", "async_generator_asend",
						"async_generator_athrow", "anext_awaitable", NULL };

	for (int i = 0; i < 2 && is_any(python, object, wrappers); i++)
		object = object_field(python, object, 0);
	return is_any(python, object, coroutines) ? object : 0;
}

static uint64_t frame_of(const struct cpython *python, uint64_t coroutine)
{
	return python->layout.generator_frame ? coroutine + python->layout.generator_frame
					      : object_field(python, coroutine, 0);
}

static enum progress progress_of(const struct cpython *python, uint64_t coroutine)
{
	const struct python_layout *layout = &python->layout;
	uint64_t frame = frame_of(python, coroutine);

	if (!coroutine)
		return NO_COROUTINE;
	if (!frame)
		return FINISHED;
	if (layout->version < PY(3, 10))
		return !target_word(python->target, frame + layout->frame_top) ? EXECUTING
		       : code_read_frame(python, frame).offset < 0	       ? CREATED
									       : SUSPENDED;

	int state = (int)target_get(python->target, int8_t, frame + (uint64_t)layout->frame_state);

	return state < layout->first_suspended	     ? CREATED
	       : state <= layout->last_suspended     ? SUSPENDED
	       : state == layout->last_suspended + 1 ? EXECUTING
						     : FINISHED;
}

/* A suspended frame has what it awaits on top of its values, or from 3.15 just below the top. */
static uint64_t awaited_by(const struct cpython *python, uint64_t frame)
{
	const struct python_layout *layout = &python->layout;
	uint64_t top = target_word(python->target, frame + layout->frame_top);

	if (layout->version == PY(3, 10))
		top = target_word(python->target, frame + layout->frame_top + FRAME_VALUES) +
		      (uint32_t)top * WORD;
	else if (layout->version > PY(3, 10) && layout->version < PY(3, 14))
		top = frame + layout->frame_locals + (uint32_t)top * WORD;
	return unwrap(python, object_referred_to(
				      python, top - (layout->version < PY(3, 15) ? 1 : 2) * WORD));
}

/* These wait on a future of their own. Their first argument, or an attribute of it, has the tasks.
 */
static const struct {
	const char *function;
	const char *attribute;
} waiters[] = {
	{ "asyncio.tasks._wait", NULL },
	{ "asyncio.tasks.wait_for", NULL },
	{ "asyncio.taskgroups.TaskGroup.__aexit__", "_tasks" },
	{ "asyncio.taskgroups.TaskGroup._aexit", "_tasks" },
};

static void add_awaited(const struct cpython *python, uint64_t future, address_array *awaited,
			int depth)
{
	AUTO_FREE address_array children = { 0 };

	if (!target_spend(python->target, AWAIT_COST))
		return;
	*array_add(awaited) = future;
	object_items(python,
		     object_is(python, future, "_GatheringFuture")
			     ? object_attribute(python, future, "_children")
			     : future,
		     &children);
	for (size_t i = 0; depth < MAX_GATHER_DEPTH && i < children.count; i++)
		add_awaited(python, children.items[i], awaited, depth + 1);
}

static void add_awaited_in(const struct cpython *python, const struct stack_frame *frame,
			   address_array *awaited)
{
	for (size_t i = 0; i < COUNT_OF(waiters); i++) {
		if (strcmp(frame->name, waiters[i].function) != 0)
			continue;

		uint64_t first =
			object_referred_to(python, frame->address + python->layout.frame_locals);

		if (object_is(python, first, "cell"))
			first = object_field(python, first, 0);
		add_awaited(python,
			    waiters[i].attribute
				    ? object_attribute(python, first, waiters[i].attribute)
				    : first,
			    awaited, 0);
	}
}

static void read_frames(struct cpython *python, uint64_t coroutine, stack_frames *frames)
{
	while (coroutine && frames->count < MAX_AWAIT_DEPTH &&
	       target_spend(python->target, AWAIT_COST)) {
		enum progress progress = progress_of(python, coroutine);
		struct python_frame frame = code_read_frame(python, frame_of(python, coroutine));
		struct stack_frame described;

		if (progress == FINISHED || !code_describe(python, &frame, &described))
			break;
		*array_add(frames) = described;
		coroutine = progress == SUSPENDED ? awaited_by(python, frame.address) : 0;
	}
	for (size_t i = 0; i < frames->count / 2; i++) {
		struct stack_frame outer = frames->items[i];

		frames->items[i] = frames->items[frames->count - 1 - i];
		frames->items[frames->count - 1 - i] = outer;
	}
}

struct parts {
	uint64_t waiter;
	uint64_t coroutine;
	uint64_t name;
};

static struct parts parts_of(const struct cpython *python, uint64_t task)
{
	struct target *target = python->target;
	uint64_t future = object_base(python, task, "_asyncio.Future");
	uint64_t waiter =
		task + object_field(python, future, TYPE_BASICSIZE) + python->layout.task_waiter;

	if (!is_task_in_c(python, task))
		return (struct parts){ object_attribute(python, task, "_fut_waiter"),
				       object_attribute(python, task, "_coro"),
				       object_attribute(python, task, "_name") };
	return (struct parts){
		target_word(target, waiter), target_word(target, waiter + TASK_COROUTINE),
		python->layout.version >= PY(3, 8) ? target_word(target, waiter + TASK_NAME) : 0
	};
}

/* From 3.12, a task that has not been asked for its name has only the number. */
static const char *name_of(const struct cpython *python, uint64_t task, uint64_t name)
{
	if (object_has(python, name, TYPE_IS_INT))
		return stacks_format(python->stacks, "Task-%" PRIu64, object_number(python, name));
	return object_text(python, name) ?: stacks_format(python->stacks, "Task-0x%" PRIx64, task);
}

static void read_task(struct reader *reader, uint64_t address)
{
	struct cpython *python = reader->python;
	struct parts parts = parts_of(python, address);
	uint64_t coroutine = unwrap(python, parts.coroutine), frame = frame_of(python, coroutine);
	const struct running *running =
		coroutine ? map_find(&reader->running, &frame, sizeof(frame)) : NULL;

	/* It has begun to run since its thread was read. */
	for (int try = 1; !running && progress_of(python, coroutine) == EXECUTING && try < TRIES;
	     try++) {
		target_refresh(python->target);
		parts = parts_of(python, address);
	}

	enum progress progress = progress_of(python, coroutine);
	bool has_waiter = parts.waiter && !object_is(python, parts.waiter, "NoneType");

	if (!running && (progress == FINISHED || (progress == NO_COROUTINE && !has_waiter)))
		return;

	struct found *found = array_add(&reader->found);

	found->address = address;
	found->task.pid = python->stacks->pid;
	found->task.name = name_of(python, address, parts.name);
	found->task.state = running || progress == EXECUTING ? "running"
			    : has_waiter		     ? "waiting"
							     : "ready";
	if (running) {
		found->task.tid = running->thread->tid;
		if (target_spend(python->target, running->depth * AWAIT_COST))
			array_append(&found->task.frames, running->thread->frames.items,
				     running->depth + 1);
		return;
	}
	read_frames(python, coroutine, &found->task.frames);
	if (has_waiter)
		add_awaited(python, parts.waiter, &found->awaited, 0);
	if (found->task.frames.count)
		add_awaited_in(python, found->task.frames.items, &found->awaited);
}

static int compare_found(const void *left, const void *right)
{
	const struct found *a = left, *b = right;

	return ORDER(!a->task.tid, !b->task.tid) ?: strverscmp(a->task.name, b->task.name);
}

static int compare_indexes(const void *left, const void *right)
{
	return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Moves the tasks to `stacks`, where they know each other by index. */
static void hand_over(struct reader *reader, struct stacks *stacks)
{
	AUTO(intern_free) struct intern indexes = { 0 };

	array_sort(&reader->found, compare_found);
	array_for_each(found, &reader->found)
		intern_add(&indexes, &found->address, sizeof(found->address));
	array_for_each(found, &reader->found) {
		AUTO(intern_free) struct intern seen = { 0 };

		array_for_each(address, &found->awaited) {
			uint32_t index = intern_find(&indexes, address, sizeof(*address));

			if (index != INTERN_ABSENT && intern_add_new(&seen, &index, sizeof(index)))
				*array_add(&found->task.awaits) = index;
		}
		array_sort(&found->task.awaits, compare_indexes);
		*array_add(&stacks->tasks) = found->task;
		free(found->awaited.items);
	}
}

void tasks_read(struct cpython *python, struct images *images, const python_threads *threads)
{
	struct reader reader = { .python = python };
	AUTO_FREE address_array tasks = { 0 };
	AUTO(intern_free) struct intern seen = { 0 };

	target_refresh(python->target);
	list_tasks(python, images, threads, &tasks);
	array_for_each(thread, &python->stacks->threads)
		array_for_each(frame, &thread->frames)
			if (tasks.count && frame->kind == FUNCTION_KIND_PYTHON)
				*map_at(&reader.running, &frame->address, sizeof(frame->address)) =
					(struct running){ thread,
							  (size_t)(frame - thread->frames.items) };
	array_for_each(task, &tasks)
		if (intern_add_new(&seen, task, sizeof(*task)))
			read_task(&reader, *task);
	hand_over(&reader, python->stacks);
	map_free(&reader.running);
	free(reader.found.items);
}
