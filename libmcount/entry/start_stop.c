#include "libmcount/entry/start_stop.h"

#include <time.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/collector/collector.h"
#include "libmcount/native/native.h"
#include "libmcount/python/python.h"
#include "libmcount/python/resume.h"

/* A slice goes on to the end of a step, and the longest steps take as long again. */
#define SLICE_NS 2000000u

/* Whether the hooks and patches are currently taken out. */
static bool is_stopped;

/* Whether the hooks are in, and the builtins are still to follow. */
static bool is_hooking;

static bool has_other_threads(void)
{
	return python.next_thread(python.first_thread(python_interpreter())) != NULL;
}

/* Patching takes milliseconds, so a series of recordings leaves the patches in, and dormant. */
static bool must_change_patches(bool wanted)
{
	static bool are_kept;
	bool were_kept = are_kept;

	are_kept = !wanted && recording.control->keeps_patches && recording.control->libcall &&
		   !recording.patching;
	return wanted ? !were_kept : !are_kept;
}

static bool can_hold_threads(void)
{
	return !python.layout.free_threaded || python.stop_world;
}

/* The GIL, or stopping the world, keeps other threads out of the code that is being patched. */
static void hook_builtins(uint64_t until)
{
	if (!can_hold_threads() && has_other_threads()) {
		process_gap(
			"free-threaded 3.13 cannot be patched while several threads run, so some "
			"calls to C functions are left out",
			0);
		is_hooking = false;
		return;
	}
	if (python.stop_world)
		python.stop_world(python_interpreter());
	is_hooking = is_hooking && !builtins_find_unseen(until);
	if (python.stop_world)
		python.start_world(python_interpreter());
}

static void unhook_builtins(void)
{
	if (python.stop_world)
		python.stop_world(python_interpreter());
	builtins_set_patched(false);
	if (python.stop_world)
		python.start_world(python_interpreter());
}

bool switch_is_hooking(void)
{
	return is_hooking;
}

void switch_hook_slice(void)
{
	hook_builtins(sys_read_clock(CLOCK_MONOTONIC) + SLICE_NS);
}

void switch_hook_rest(void)
{
	if (is_hooking && !pause_is_held() && python_is_in_main())
		hook_builtins(BUILTINS_NO_HURRY);
}

static void set_builtins(bool wanted)
{
	bool changes = can_hold_threads() && must_change_patches(wanted);

	if (changes && wanted)
		builtins_note_lifted();
	is_hooking = wanted && builtins_has_unseen();
	if (!wanted)
		builtins_abandon_search();
	if (changes && !wanted)
		unhook_builtins();
	switch_hook_rest();
}

/*
 * Makes the hooks match pause_chosen(). If another thread is doing so, this does not wait, since
 * that thread may need the GIL. That thread checks the choice again when it has finished.
 */
static void set_hooks(void)
{
	while (is_stopped != (pause_chosen() == PAUSE_STOPPED) &&
	       !atomic_exchange(&process.switching, true)) {
		is_stopped = pause_chosen() == PAUSE_STOPPED;
		python_set_hooked(!is_stopped);
		collector_set_hooked(!is_stopped);
		set_builtins(!is_stopped && recording.control->libcall);
		if (!is_stopped)
			pause_new_generation();
		process.switching = false;
	}
}

static int set_hooks_if_at_hand(void *unused UNUSED)
{
	if (python_is_at_hand())
		objects_run(set_hooks);
	return 0;
}

static void set_hooks_soon(void)
{
	if (is_stopped != (pause_chosen() == PAUSE_STOPPED))
		python_call_soon(set_hooks_if_at_hand);
}

static void choose(enum pause_choice choice)
{
	bool is_dormant =
		choice == PAUSE_STOPPED || (recording.control->in_process &&
					    !recording.control->libcall && !recording.patching);

	process_begin();
	if (native_is_dormant && !is_dormant)
		builtins_forget_subjects();
	process_lock();
	native_is_dormant = is_dormant;
	pause_choose(choice);
	process_unlock();
	if (choice != PAUSE_STOPPED)
		FEATURES_TELL(process_resumes);
}

static void start(void)
{
	choose(PAUSE_STARTED);
}

static void leave(void)
{
	choose(PAUSE_STOPPED);
	if (thread_depth(thread_own()))
		pause_close_frames(thread_own());
}

static void stop(void)
{
	if (!recording_is_over())
		recording.control->ever_paused |= PAUSE_ASKED;
	leave();
}

void switch_open_frames(void)
{
	pause_notice();
	if (pause_matters(PAUSE_MISSED_PYTHON) && python_is_at_hand())
		resume_skips_builtin();
}

static void change(void (*how)(void))
{
	if (!runtime_start() || recording_is_over() || thread_is_muted())
		return;
	runtime_run(how);
	if (python_is_at_hand())
		objects_run(set_hooks);
	else
		runtime_run(set_hooks_soon);
	switch_open_frames();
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
	runtime_run(stop);
	runtime_run(set_hooks_soon);
}

void switch_leave(void)
{
	change(leave);
}

/* stop() may have been called already, and that leaves some hooks in. */
static void take_hooks_out(void)
{
	set_hooks();
	python_set_hooked(false);
}

void switch_take_out(void)
{
	choose(PAUSE_STOPPED);
	if (python_is_at_hand())
		objects_run(take_hooks_out);
}

void switch_put_in(bool has_python, bool is_held)
{
	is_stopped = has_python;
	choose(is_held ? PAUSE_HELD : PAUSE_FOLLOWS);
	if (has_python)
		objects_run(set_hooks);
	else if (recording.control->libcall && must_change_patches(true))
		builtins_set_patched(true); /* for an interpreter that starts during the block */
}
