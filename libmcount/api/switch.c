#include "libmcount/api/switch.h"

#include <errno.h>
#include <string.h>

#include "libmcount/api/workers.h"
#include "libmcount/attach.h"
#include "libmcount/builtins/builtins.h"
#include "libmcount/builtins/objects.h"
#include "libmcount/loader.h"
#include "libmcount/native/modules.h"
#include "libmcount/native/native.h"
#include "libmcount/pause.h"
#include "libmcount/python/collector.h"
#include "libmcount/python/python.h"
#include "libmcount/python/resume.h"

/* With the time that each try takes, about half a minute. */
#define BEGIN_TRIES 1500
#define BEGIN_STEP_US 10000

/* What the hooks and patches were last set for. */
static bool is_stopped;

/* The first serial of the process that began the recording. A child that leaves the block only
 * stops. */
static uint32_t owner;

static bool has_other_threads(void)
{
	return python.next_thread(python.first_thread(python_interpreter())) != NULL;
}

/* With the global lock, no other thread is near the code that changes. */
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

/* Never waits, as the thread that is at it may need the lock. That one looks again afterwards. */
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

/* A forked child has come to the end of the recorded block, so nothing that was wanted is missed.
 */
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

/* Now, as the thread's next call may be one that lets go of the interpreter's lock. */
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

/* The main one is the oldest, and so the last. */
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

	/* The thread that is in the way may be waiting for the lock, or for this one to stop. */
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

/* The frames that are open stay so. Readers know that they outlasted the recording. */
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
	runtime_let_go();
}

void switch_end(void)
{
	if (!owner || owner != process.first_serial)
		change(leave);
	else if (!runtime_is_over())
		objects_call(end, NULL);
}
