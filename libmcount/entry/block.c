#include "libmcount/entry/block.h"

#include <errno.h>
#include <string.h>

#include "libmcount/code/modules.h"
#include "libmcount/core/feature.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/entry/fork.h"
#include "libmcount/entry/start_stop.h"
#include "libmcount/entry/workers.h"
#include "libmcount/features/collector/collector.h"
#include "libmcount/native/patch.h"
#include "libmcount/python/python.h"
#include "utils/format/attach.h"
#include "utils/format/layout.h"

/* Gives up after about half a minute, counting the time that each try takes. */
#define BEGIN_TRIES 1500
#define BEGIN_STEP_US 10000

/* The first_serial of the process that began the recording. Only that process may end it. */
static uint32_t owner;

struct request {
	const char *folder;
	const char *key; /* the broker's, if xtrace record -p is asking; else NULL */
	bool has_python;
	const char *problem;
	bool is_busy;
};

static void take_out(void)
{
	switch_take_out();
	FEATURES_TELL(block_ended);
	recording.waits = false;
}

static void join_python(void *argument)
{
	struct request *request = argument;

	request->problem = python_join();
	if (python.next_interpreter(python.first_interpreter()))
		process_gap("other interpreters were running when the recording began; their calls "
			    "may be left out",
			    0);
}

static void begin(void *argument)
{
	struct request *request = argument;

	/* A child that has outlived a recording may still have its hooks and patches. */
	if (recording.control)
		take_out();

	long result = recording_begin(request->folder, request->key, LAYOUT_STOPPED);

	request->is_busy = result == -EBUSY;
	request->problem = result == -EOVERFLOW ? "the options have changed 65,535 times in this "
						  "process, which is the limit"
			   : request->key && (result == -ENOENT || result == -EACCES)
				   ? ATTACH_OUT_OF_REACH
			   : result < 0 ? strerror((int)-result)
					: NULL;
	if (result < 0)
		return;
	owner = request->key ? 0 : process.first_serial;
	FEATURES_TELL(block_begins, request->has_python);
	if (request->has_python)
		objects_call(join_python, request);
	else
		modules_hold(runtime_call_plain, python_expect);
	if (request->problem && request->key)
		patch_undo_all();
	if (request->problem)
		return;
	if (!request->key)
		workers_note();
	switch_put_in(request->has_python, request->key != NULL);
}

/* In Python, the GIL holds forks back, and a thread that waited in one might have it. */
static void try_to_begin(struct request *request)
{
	if (!request->has_python)
		fork_hold();
	runtime_call(begin, request);
	fork_allow();
}

static const char *begin_soon(const char *folder, const char *key, bool has_python)
{
	struct request request = { .folder = folder, .key = key, .has_python = has_python };

	if (!recording_is_over())
		return "a recording is on already";

	/* The main interpreter is the oldest, and so the last in the list. */
	if (has_python && python.next_interpreter(python_interpreter()))
		return "only the main interpreter can begin a recording";
	try_to_begin(&request);

	/* Another thread is in a slow path, and may need the GIL or a stopped world to finish. */
	for (int tries = 1; request.is_busy && tries < BEGIN_TRIES; tries++) {
		PyObject *state = has_python ? python.let_go() : NULL;

		sys_sleep(BEGIN_STEP_US);
		if (has_python)
			python.take_back(state);
		try_to_begin(&request);
	}
	return request.problem;
}

const char *block_begin(const char *folder, bool has_python)
{
	const char *problem = begin_soon(folder, NULL, has_python);

	if (!problem)
		switch_open_frames();
	return problem;
}

const char *block_begin_attached(const char *folder, const char *key, bool has_python)
{
	return begin_soon(folder, key, has_python);
}

/* The rings stay open, as the recorder takes a finished one for a thread that has ended. */
void block_leave(void)
{
	if (!recording_is_over() || pause_chosen() == PAUSE_STOPPED)
		return;
	process_disown_rings();
	take_out();
}

/* This may leave a gap, so it comes while the log is still open. */
static void unhook_collector(void)
{
	collector_set_hooked(false);
}

/* Open frames are left open. Readers know that those calls outlasted the recording. */
static void end(void)
{
	if (python_is_at_hand())
		objects_run(unhook_collector);
	workers_check();
	patch_check_missed();
	modules_pin_again(thread_own());
	process_note_exit(true);
	process_lock();
	pause_choose(PAUSE_STOPPED);
	process_unlock();
	control_pause(recording.control, PAUSE_ENDED, runtime_clock());
	process_disown_rings();
	thread_leave_recording();
	recording_wake_recorder();
	take_out();
	recording_let_go();
}

void block_end(void)
{
	if (!owner || owner != process.first_serial)
		switch_leave();
	else if (!recording_is_over())
		runtime_run(end);
}
