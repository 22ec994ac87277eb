#include "libmcount/entry/attached.h"

#include <pthread.h>
#include <string.h>

#include "arch/patch.h"
#include "libmcount/code/cfi.h"
#include "libmcount/code/modules.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/entry/block.h"
#include "libmcount/entry/fork.h"
#include "libmcount/entry/start_stop.h"
#include "libmcount/native/inherit.h"
#include "libmcount/native/patch.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/python.h"
#include "libmcount/python/resume.h"
#include "utils/format/attach.h"

/* How long a thread of our own leaves the GIL to the program between two slices. */
#define BREAK_US 1000

/* PyGILState_LOCKED: the thread is to keep the GIL. */
#define GIL_STAYS 0

#define SHUTTING_DOWN "its interpreter is shutting down"

EXPORT struct attach_status ATTACH_STATUS = {
	.memos = { &name_replay_names, &name_replay_others[REPLAY_ALWAYS] },
};

static struct attach_request request;
static int32_t asked_pid; /* a forked child inherits the request, but was not asked */
static bool is_queued;
static bool has_python;
static bool is_under_way; /* the request's first slice is done */

/* The pid of the process whose interpreter has yet to call run_queued(). */
static int32_t pending_in;

/* What keep_thread_state() has made for a thread of our own, or NULL. */
static THREAD_LOCAL void *kept_state;

static void finish(uint64_t token, const char *problem)
{
	size_t length = problem ? strnlen(problem, sizeof(ATTACH_STATUS.problem) - 1) : 0;

	*(char *)mempcpy(ATTACH_STATUS.problem, problem ? problem : "", length) = '\0';
	ATTACH_STATUS.finished = token;
	ATTACH_STATUS.worker = 0;
}

static void open_python_frames(void)
{
	if (python.stop_world)
		python.stop_world(python_interpreter());
	if (python.layout.free_threaded && !python.stop_world && !request.scene.is_alone)
		process_gap("free-threaded 3.13 cannot hold its threads still, so one that stays "
			    "blocked is left out",
			    0);
	else if (!recording.control->paused && !request.scene.is_alone)
		resume_open_others();
	pause_release();
	if (python.stop_world)
		python.start_world(python_interpreter());
}

static void open_native_frames(void)
{
	struct broker_thread own = request.scene.thread;

	own.tid = asked_pid;
	inherit_open_frames(request.scene.is_alone ? &own : NULL);
	pause_release();
}

/* A block that ends itself does this at its end. */
static void pin_again(void)
{
	struct thread *thread = modules_need_pins() ? thread_attach_muted() : NULL;

	if (thread)
		modules_pin_again(thread);
}

/* Does the next slice of the beginning. Returns whether that was the last. */
static bool advance(bool is_own_thread)
{
	int (*take_gil)(void) = has_python ? python_symbol("PyGILState_Ensure") : NULL;
	void (*release_gil)(int) = has_python ? python_symbol("PyGILState_Release") : NULL;

	if (has_python && !python.is_initialized()) {
		finish(request.token, SHUTTING_DOWN);
		return true;
	}

	int state = take_gil ? take_gil() : 0;
	const char *problem = NULL;
	bool is_last = false;

	if (!is_under_way) {
		problem = block_begin_attached(request.folder, (const char *)&request.key,
					       has_python);
		is_last = problem || !switch_is_hooking();
	} else if (switch_is_hooking() && !recording_is_over()) {
		objects_run(switch_hook_slice);
	} else {
		is_last = true;
	}
	is_under_way = true;

	bool has_begun = is_last && !problem;

	if (has_begun && has_python)
		objects_run(open_python_frames);
	else if (has_begun)
		runtime_run(open_native_frames);
	if (is_own_thread)
		thread_mute();
	else if (has_begun)
		switch_open_frames();
	if (release_gil && is_last && kept_state && kept_state == python.thread_state())
		release_gil(GIL_STAYS); /* so that the next call deletes it */
	if (release_gil)
		release_gil(state);
	if (has_begun)
		runtime_run(pin_again);
	if (is_last)
		finish(request.token, problem);
	else
		ATTACH_STATUS.slices++;
	return is_last;
}

/*
 * A thread state is made without the GIL, under a lock that fork takes only from 3.13. A child that
 * inherits that lock held may hang. So one state serves all the slices, and forks wait for it.
 */
static void keep_thread_state(void)
{
	void *(*main_interpreter)(void) = python_symbol("PyInterpreterState_Main");
	void *(*new_state)(void *) = python_symbol("PyThreadState_New");

	if (python.layout.version >= PY(3, 13) || !main_interpreter || !new_state)
		return;
	fork_prepare_hold();
	fork_hold();
	if (python.is_initialized())
		kept_state = new_state(main_interpreter());
	fork_allow();
}

static void *run_thread(void *unused UNUSED)
{
	pthread_detach(pthread_self());
	if (has_python)
		keep_thread_state();
	while (!advance(true))
		sys_sleep(BREAK_US);
	return NULL;
}

static enum attach_answer decline(enum attach_answer answer)
{
	ATTACH_STATUS.worker = 0;
	return answer;
}

/* The thread is the program's own, so xtrace has to ask again for the next slice. */
static enum attach_answer advance_in_place(void)
{
	return advance(false) ? ATTACH_TAKEN : decline(ATTACH_LATER);
}

static bool claim(void)
{
	int32_t pid = (int32_t)sys(getpid);

	return atomic_exchange(&ATTACH_STATUS.worker, pid) != pid;
}

static int run_queued(void *unused UNUSED)
{
	pending_in = 0;
	if (is_queued && asked_pid == sys(getpid) && claim()) {
		is_queued = false;
		advance_in_place();
	}
	return 0;
}

static enum attach_answer conclude(const char *problem)
{
	finish(request.token, problem);
	return ATTACH_TAKEN;
}

/* The borrowed thread will go on from its pc, so that must not be in the middle of a patch. */
static bool is_in_entry(uintptr_t pc)
{
	union cfi_rule rule;
	uintptr_t start = cfi_find_rule(pc + 1, &rule);

	return start && pc > start && pc - start < ARCH_PATCH_SIZE;
}

static bool is_in_interpreter(uintptr_t pc)
{
	struct dl_phdr_info object;

	return lookup_holder(pc, &object) && object.dlpi_addr == python.object->l_addr;
}

static void find_python(void)
{
	has_python = python_find();
}

/* 3.6 makes its GIL only with the second Python thread. Until then, no other thread can take it. */
static bool lacks_gil(void)
{
	int (*has_gil)(void) = has_python && python.layout.version == PY(3, 6)
				       ? python_symbol("PyEval_ThreadsInitialized")
				       : NULL;

	return has_gil && !has_gil();
}

/*
 * A process with one thread does not get a second: libc would be slower from then on, and a fork
 * would warn. The thread does the work itself, now or when its interpreter next can.
 */
static enum attach_answer begin_in_place(const struct attach_scene *scene)
{
	if (has_python && (python_running_state() ||
			   (!scene->is_blocked && is_in_interpreter(scene->thread.pc)))) {
		is_queued = true;

		/* While there is a pending call, the thread may hold the lock of their queue. */
		if (pending_in != asked_pid && python.add_pending_call(run_queued, NULL) == 0)
			pending_in = asked_pid;
		return decline(ATTACH_QUEUED);
	}
	if (is_in_entry(scene->thread.pc))
		return decline(ATTACH_LATER);
	return advance_in_place();
}

static enum attach_answer answer(const struct attach_request *given)
{
	pthread_t thread;

	if (thread_is_muted() || runtime_contains(given->scene.thread.pc) || !claim())
		return ATTACH_LATER;

	/* The work has ended since xtrace last looked, and its outcome must stand. */
	if (ATTACH_STATUS.finished == given->token)
		return decline(ATTACH_TAKEN);
	memcpy(&request, given, offsetof(struct attach_request, folder));
	stpcpy(request.folder, given->folder);
	asked_pid = (int32_t)sys(getpid);
	is_queued = false;
	recording_check_attendant();
	is_under_way = !recording_is_over();
	if (is_under_way && strcmp(recording.folder, request.folder) != 0)
		return conclude("it is being recorded already; end that recording first");
	if (is_under_way && !pause_is_held())
		return conclude(NULL);
	modules_hold(runtime_call_plain, find_python);
	if (is_under_way && !(has_python && python_is_traced() && python.is_initialized()))
		return conclude(SHUTTING_DOWN);
	if (python.object && (!has_python || python.layout.version < PY(3, 6)))
		return conclude("xtrace attaches to Python 3.6 to 3.15, and this is another");
	if (has_python && !python.is_initialized()) {
		if (request.awaits_interpreter)
			return decline(ATTACH_LATER);
		has_python = false;
	}
	if (lacks_gil() && sys(gettid) != asked_pid)
		return decline(ATTACH_WANTS_MAIN_THREAD);
	if (request.scene.is_alone || lacks_gil())
		return begin_in_place(&request.scene);
	return pthread_create(&thread, NULL, run_thread, NULL) == 0
		       ? ATTACH_TAKEN
		       : conclude("it cannot start another thread");
}

EXPORT enum attach_answer ATTACH_ENTRY(const struct attach_request *given);
enum attach_answer ATTACH_ENTRY(const struct attach_request *given)
{
	sys_is_borrowed = true;

	enum attach_answer result = answer(given);

	sys_is_borrowed = false;
	return result;
}

void attached_leave(void)
{
	if (recording_is_attached() && python_is_at_hand())
		runtime_run(block_leave);
}

static void leave_native(void)
{
	process_disown_rings();
	patch_undo_all();
}

void attached_notice_end(void)
{
	static _Atomic uint32_t noticed_in; /* a serial */

	if (!recording_is_attached()) {
		switch_stop_soon();
	} else if (!python_is_traced()) {
		runtime_run(block_leave);
	} else if (noticed_in != process.serial) {
		runtime_run(leave_native);
		noticed_in = process.serial;
	}
}
