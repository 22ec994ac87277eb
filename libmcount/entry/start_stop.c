#include "libmcount/entry/start_stop.h"

#include <errno.h>
#include <string.h>

#include "libmcount/code/modules.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/entry/loader.h"
#include "libmcount/entry/workers.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/collector/collector.h"
#include "libmcount/native/native.h"
#include "libmcount/python/python.h"
#include "libmcount/python/resume.h"

/* Gives up after about half a minute, counting the time that each try takes. */
#define BEGIN_TRIES 1500
#define BEGIN_STEP_US 10000

/* Whether the hooks and patches are currently taken out. */
static bool is_stopped;

/* The first_serial of the process that began the recording. Only that process may end it. */
static uint32_t owner;

static bool has_other_threads(void)
{
	return python.next_thread(python.first_thread(python_interpreter())) != NULL;
}

/* The GIL, or stopping the world, keeps other threads out of the code that is being patched. */
static void set_builtins(bool wanted)
{
	if (python.layout.free_threaded && !python.stop_world) {
		if (wanted && builtins_has_unseen() && has_other_threads())
			process_gap(
				"free-threaded 3.13 cannot be patched while several threads run, "
				"so some calls to C functions are left out",
				0);
		else if (wanted)
			builtins_find_unseen();
		return;
	}
	if (python.stop_world)
		python.stop_world(python_interpreter());
	builtins_set_patched(wanted);
	if (wanted)
		builtins_find_unseen();
	if (python.stop_world)
		python.start_world(python_interpreter());
}

/*
 * Makes the hooks match pause_chosen(). If another thread is doing so, this does not wait, since
 * that thread may need the GIL. That thread checks the choice again when it has finished.
 */
static void set_hooks(void *unused)
{
	(void)unused;
	while (is_stopped != (pause_chosen() == PAUSE_STOPPED) &&
	       !atomic_exchange(&process.switching, true)) {
		is_stopped = pause_chosen() == PAUSE_STOPPED;
		python_set_hooked(!is_stopped);
		collector_set_hooked(!is_stopped);
		set_builtins(!is_stopped && runtime.control->libcall);
		if (!is_stopped)
			pause_new_generation();
		process.switching = false;
	}
}

static int set_hooks_if_at_hand(void *unused)
{
	if (python_is_at_hand())
		objects_call(set_hooks, unused);
	return 0;
}

static void set_hooks_soon(void *unused)
{
	(void)unused;
	if (is_stopped != (pause_chosen() == PAUSE_STOPPED))
		python_call_soon(set_hooks_if_at_hand);
}

static void choose(enum pause_choice choice)
{
	bool is_dormant = choice == PAUSE_STOPPED ||
			  (runtime.control->in_process && !runtime.control->libcall);

	process_begin();
	if (native_is_dormant && !is_dormant)
		builtins_forget_subjects();
	process_lock();
	native_is_dormant = is_dormant;
	pause_choose(choice);
	process_unlock();
}

static void start(void *unused)
{
	(void)unused;
	choose(PAUSE_STARTED);
}

/* Stops without marking the trace as paused, as for a forked child at the end of the block. */
static void leave(void *unused)
{
	(void)unused;
	choose(PAUSE_STOPPED);
	if (thread_depth(thread_own()))
		pause_close_frames(thread_own());
}

static void stop(void *unused)
{
	if (!runtime_is_over())
		runtime.control->ever_paused |= PAUSE_ASKED;
	leave(unused);
}

/* Opens the thread's Python frames now, because its next call may release the GIL. */
static void open_frames(void)
{
	pause_notice();
	if (pause_matters(PAUSE_MISSED_PYTHON) && python_is_at_hand())
		resume_skips_builtin();
}

static void change(void (*how)(void *))
{
	if (!runtime_start() || runtime_is_over() || thread_is_muted())
		return;
	runtime_call(how, NULL);
	if (python_is_at_hand())
		objects_call(set_hooks, NULL);
	else
		runtime_call(set_hooks_soon, NULL);
	open_frames();
}

void switch_start(void)
{
	change(start);
}

void switch_stop(void)
{
	change(stop);
}

void switch_stop_soon(void)
{
	runtime_call(stop, NULL);
	runtime_call(set_hooks_soon, NULL);
}

struct request {
	const char *folder;
	const char *problem;
	bool is_busy;
};

static void begin(void *argument)
{
	struct request *request = argument;

	if (runtime.control)
		choose(PAUSE_STOPPED);
	if (!runtime.control || !runtime.control->libcall)
		builtins_note_unseen();

	long result = runtime_switch(request->folder);

	request->is_busy = result == -EBUSY;
	request->problem = result < 0 ? strerror((int)-result) : NULL;
	if (result < 0)
		return;
	owner = process.first_serial;
	if (!python_join()) {
		request->problem = "other tools have taken all of co_extra";
		return;
	}
	if (python.next_interpreter(python.first_interpreter()))
		process_gap("other interpreters were running when the recording began; their calls "
			    "may be left out",
			    0);
	loader_bind_all();
	workers_note();
	is_stopped = true;
	choose(PAUSE_FOLLOWS);
	set_hooks(NULL);
}

/* The main interpreter is the oldest, and so the last in the list. */
static bool is_in_subinterpreter(void)
{
	return python.next_interpreter(python_interpreter()) != NULL;
}

const char *switch_begin(const char *folder)
{
	struct request request = { .folder = folder };

	if (!runtime_is_over())
		return "a recording is on already";
	if (is_in_subinterpreter())
		return "only the main interpreter can begin a recording";
	objects_call(begin, &request);

	/* Another thread is in a slow path, and may need the GIL or a stopped world to finish. */
	for (int tries = 1; request.is_busy && tries < BEGIN_TRIES; tries++) {
		PyObject *state = python.let_go();

		sys_sleep(BEGIN_STEP_US);
		python.take_back(state);
		objects_call(begin, &request);
	}
	if (!request.problem)
		open_frames();
	return request.problem;
}

/* Open frames are left open. Readers know that those calls outlasted the recording. */
static void end(void *unused)
{
	collector_set_hooked(false);
	workers_check();
	modules_pin_again(thread_own());
	process_note_exit(true);
	choose(PAUSE_STOPPED);
	control_pause(runtime.control, PAUSE_ENDED, runtime_clock());
	process_disown_rings();
	thread_leave_recording();
	runtime_ring_doorbell();
	set_hooks(unused);
}

void switch_end(void)
{
	if (!owner || owner != process.first_serial)
		change(leave);
	else if (!runtime_is_over())
		objects_call(end, NULL);
}
