#include "libmcount/features/lanes/tasks.h"

#include "libmcount/core/pause.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/lanes/handoffs.h"

static struct {
	PyObject *interpreter;
	PyObject *task_type;
	PyObject *get_loop;
	PyObject *get_task; /* from 3.12 */
	PyObject *by_loop;  /* before 3.12: the running task of each loop */
	size_t task_field;  /* its offset in a thread state, once a task has been seen there */
} asyncio;

THREAD_LOCAL struct task_frames tasks_open;

/* The last loop that we asked for, and who asked: another thread's loop may reuse its address. */
static PyObject *last_loop;
static const struct thread *last_asker;

void tasks_forget(void)
{
	asyncio.interpreter = NULL;
	asyncio.task_field = 0;
}

/* From 3.12 a task may start eagerly. Unmark its creator, or the start would look like an await. */
static void expect_eager_start(void)
{
	struct frame *top = thread_top(thread_current, thread_state(thread_current));

	if (top->function & FRAME_PYTHON)
		top->position &= ~(uintptr_t)POSITION_COROUTINE;
}

void tasks_take_module(PyObject *dictionary)
{
	bool is_old = python.layout.version < PY(3, 12);

	asyncio.task_type = python_item(dictionary, "Task");
	asyncio.get_loop = python_item(dictionary, "_get_running_loop");
	asyncio.get_task = is_old ? NULL : python_item(dictionary, "current_task");
	asyncio.by_loop = is_old ? python_item(dictionary, "_current_tasks") : NULL;
	if (!asyncio.task_type || !asyncio.get_loop || !(asyncio.get_task || asyncio.by_loop)) {
		tasks_forget();
		return;
	}
	python.retain(asyncio.task_type);
	python.retain(asyncio.get_loop);
	python.retain(is_old ? asyncio.by_loop : asyncio.get_task);
	lanes_watch_type(LANE_TASK, asyncio.task_type, expect_eager_start);
	asyncio.interpreter = python_interpreter();
}

/* Calls `function` unrecorded. The result, a running loop or task, is borrowed. None gives NULL. */
static PyObject *ask(PyObject *function, PyObject *argument)
{
	PyObject *type = NULL, *value, *traceback;

	if (python.error_type())
		python.error_fetch(&type, &value, &traceback);
	pause_missed |= PAUSE_OWN_CALL;

	PyObject *answer = python.call_with(function, argument, NULL);

	pause_missed &= ~(uint32_t)PAUSE_OWN_CALL;
	python.release(answer);
	if (type)
		python.error_restore(type, value, traceback);
	else if (!answer)
		python.error_clear();
	return answer == python.none ? NULL : answer;
}

/* Asking for the loop makes a system call before 3.12, so `last_loop` is tried first. */
static PyObject *find_in_dictionary(const struct thread *thread)
{
	PyObject *loop, *task;
	bool has_any = false;

	for (int tries = 0; tries < 2; tries++) {
		for (ssize_t at = 0; python.dict_next(asyncio.by_loop, &at, &loop, &task);
		     has_any = true)
			if (loop == last_loop && thread == last_asker)
				return task;
		if (!has_any || tries)
			break;
		last_loop = ask(asyncio.get_loop, NULL);
		last_asker = thread;
	}
	return NULL;
}

static PyObject *loop_beside(PyObject *state, size_t task_field)
{
	return PY_FIELD(PyObject *, state, task_field - sizeof(PyObject *));
}

/* From 3.14 the thread state holds what _asyncio has answered, so it need not be asked again. */
static void find_task_field(PyObject *state, PyObject *loop, PyObject *task)
{
	size_t first = python.layout.thread_task;

	for (size_t at = first; first && at <= first + THREAD_TASK_DRIFT; at += sizeof(void *))
		if (PY_FIELD(PyObject *, state, at) == task && loop_beside(state, at) == loop)
			asyncio.task_field = at;
}

static PyObject *running_task(const struct thread *thread, PyObject *state)
{
	size_t field = asyncio.task_field;

	if (field)
		return loop_beside(state, field) ? PY_FIELD(PyObject *, state, field) : NULL;
	if (asyncio.by_loop)
		return find_in_dictionary(thread);

	PyObject *loop = ask(asyncio.get_loop, NULL);
	PyObject *task = loop ? ask(asyncio.get_task, loop) : NULL;

	if (task)
		find_task_field(state, loop, task);
	return task;
}

/* Avoids a subclass's get_name(). A task that is written in Python keeps its name in `_name`. */
static void describe(PyObject *task, struct lane *lane)
{
	bool is_in_c = object_is_instance(task, asyncio.task_type);
	PyObject *object =
		is_in_c ? python.call_method(asyncio.task_type, "get_name", "O", task) : NULL;
	AUTO_FREE char *name = is_in_c ? python_text(object) : object_own_text(task, "_name");

	python.release(object);
	lanes_describe(lane, LANE_TASK, name);
}

static bool is_open(const struct thread *thread, const struct task_frame *task)
{
	return stale_is_of(&thread->frames[task->depth], task->function);
}

/* Updates `tasks_open` for a new frame. `number` is 0 for a coroutine that runs in no task. */
static void remember(const struct thread *thread, uint32_t number)
{
	const uint32_t room = COUNT_OF(tasks_open.items);
	uint32_t depth = thread_depth(thread), count = tasks_open.count;

	while (count && (tasks_open.items[count - 1].depth >= depth ||
			 !is_open(thread, &tasks_open.items[count - 1])))
		count--;
	if (number && count < room && !(count && tasks_open.items[count - 1].number == number))
		tasks_open.items[count++] = (struct task_frame){
			depth, thread->frames[depth].function & ~FRAME_DOUBTFUL, number
		};
	tasks_open.count = count;
}

void tasks_note_reentry(struct thread *thread)
{
	uint32_t depth = thread_depth(thread);

	for (uint32_t i = 0; i < tasks_open.count; i++)
		if (tasks_open.items[i].depth == depth && is_open(thread, &tasks_open.items[i]))
			thread_tell(thread, EVENT_TASK, tasks_open.items[i].number);
}

static void enter_lane(struct thread *thread, const struct lane *lane)
{
	remember(thread, lane ? lane->note.number : 0);
	if (lane)
		thread_tell(thread, EVENT_TASK, lane->note.number);
}

/* A task's first step has two things to do on a slow path, which share one. */
static void enter_new_task(void *task)
{
	struct lane *lane = lanes_find(task);

	enter_lane(thread_own(), lane);
	if (lane && lanes_is_new(lane))
		describe(task, lane);
}

/* Returns whether the frame that was just entered is a task's outermost. */
static bool note_task(struct thread *thread)
{
	PyObject *state = asyncio.interpreter ? python.thread_state() : NULL;

	if (!state ||
	    PY_FIELD(PyObject *, state, python.layout.thread_interpreter) != asyncio.interpreter)
		return false;

	PyObject *task = running_task(thread, state);
	const struct lane *lane = task ? lanes_find_quickly(task) : NULL;

	if (!task || (lane && !lanes_is_new(lane)))
		enter_lane(thread, lane);
	else
		objects_call(enter_new_task, task);
	return tasks_open.count &&
	       tasks_open.items[tasks_open.count - 1].depth == thread_depth(thread);
}

void tasks_note_entry(struct thread *thread, enum event_kind kind, PyObject *frame)
{
	if (!(thread_top(thread, thread_state(thread))->selection & SELECT_HIDDEN) &&
	    !note_task(thread))
		handoffs_name_coroutine(thread, kind, frame);
}
