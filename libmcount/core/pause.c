#include "libmcount/core/pause.h"

#include <string.h>
#include <sys/mman.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/thread_lifecycle.h"
#include "utils/format/layout.h"
#include "utils/format/stack_sample.h"

THREAD_LOCAL uint32_t pause_missed;
THREAD_LOCAL uint32_t pause_generation;

static const _Atomic uint32_t stopped = PAUSE_ASKED, held = PAUSE_ASKED | PAUSE_IS_HELD;
static uint32_t held_in; /* the process's serial */
static uint64_t stopped_at;

/* See STACK_SIGN_SIZE. */
static void show_choice(const struct control *control)
{
	static _Alignas(STACK_SIGN_SIZE) char sign[STACK_SIGN_SIZE];
	int protection = recording.paused == &stopped || recording.paused == &held ? PROT_NONE
			 : recording.paused == &control->halted			   ? PROT_READ
										   : PROT_WRITE;

	if (control->samples_stacks)
		sys(mprotect, sign, sizeof(sign), protection);
}

void pause_setup(struct control *control, const char *state)
{
	recording.paused = state && strcmp(state, LAYOUT_STOPPED) == 0	 ? &stopped
			   : state && strcmp(state, LAYOUT_STARTED) == 0 ? &control->halted
									 : &control->paused;
	show_choice(control);
}

enum pause_choice pause_chosen(void)
{
	return recording.paused == &stopped			? PAUSE_STOPPED
	       : recording.paused == &recording.control->halted ? PAUSE_STARTED
								: PAUSE_FOLLOWS;
}

static void begin_generation(void)
{
	__atomic_fetch_add(&thread_generation, 1, __ATOMIC_SEQ_CST);
	process_renew_key();
}

void pause_new_generation(void)
{
	stopped_at = runtime_clock();
	begin_generation();
}

void pause_choose(enum pause_choice choice)
{
	const _Atomic uint32_t *const words[] = { &recording.control->paused,
						  &recording.control->halted, &stopped, &held };
	bool was_stopped = pause_chosen() == PAUSE_STOPPED;

	if (runtime.has_quit)
		return;
	if (choice == PAUSE_STOPPED && !was_stopped)
		stopped_at = pause_is_on() ? recording.control->paused_at : runtime_clock();
	if (choice != PAUSE_STOPPED && was_stopped)
		begin_generation();
	held_in = process.serial;
	__atomic_store_n(&recording.paused, words[choice], __ATOMIC_SEQ_CST);
	show_choice(recording.control);
}

void pause_release(void)
{
	if (recording.paused != &held)
		return;
	thread_offer_prepared();
	pause_new_generation();
	pause_choose(PAUSE_FOLLOWS);
}

void pause_close_frames(struct thread *thread)
{
	if (pause_chosen() == PAUSE_STOPPED || thread->generation != thread_generation)
		thread_abandon(thread, stopped_at);
	else if (pause_is_on())
		thread_abandon(thread, recording.control->paused_at);
}

static void close_frames(void *thread)
{
	pause_close_frames(thread);
}

static void join_generation(void *argument)
{
	struct thread *thread = argument;

	pause_close_frames(thread);
	thread->generation = pause_generation;
	thread_renew_key(thread);
}

void pause_catch_up(void)
{
	if (thread_is_muted())
		return;
	pause_generation = __atomic_load_n(&thread_generation, __ATOMIC_ACQUIRE);
	if (thread_may_be_prepared())
		runtime_run(thread_take_prepared);
	if (thread_current->capacity)
		runtime_call(join_generation, thread_current);
	pause_missed = PAUSE_MISSED_NATIVE | PAUSE_MISSED_PYTHON;
}

/* Nobody will release the hold if xtrace has been killed, or in a child of a bare clone. */
static void end_forsaken_hold(void)
{
	const _Atomic uint32_t *expected = &held;

	recording_check_attendant();
	if (recording_is_over() || held_in != process.serial)
		__atomic_compare_exchange_n(&recording.paused, &expected,
					    &recording.control->paused, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
}

bool pause_holds(void)
{
	if (thread_is_muted())
		return true;
	if (pause_is_held())
		end_forsaken_hold();
	pause_notice();
	if (!pause_is_on()) {
		pause_missed &= ~(uint32_t)PAUSE_MISSED_NATIVE;
		return false;
	}

	/* A process that has outlived a block has no more use for its hooks. */
	if (*recording.paused & PAUSE_ENDED)
		FEATURES_TELL(recording_ended);
	if (thread_depth(thread_current))
		runtime_call(close_frames, thread_current);
	pause_missed = PAUSE_MISSED_NATIVE | PAUSE_MISSED_PYTHON;
	return true;
}
