#include "libmcount/pause.h"

#include "libmcount/attach.h"

THREAD_LOCAL uint32_t pause_missed;

static void close_frames(void *thread)
{
	thread_abandon(thread, runtime.control->paused_at);
}

bool pause_holds(void)
{
	if (thread_is_muted())
		return true;
	if (!runtime.control->paused) {
		pause_missed &= ~(uint32_t)PAUSE_MISSED_NATIVE;
		return false;
	}
	if (thread_depth(thread_current))
		runtime_call(close_frames, thread_current);
	pause_missed = PAUSE_MISSED_NATIVE | PAUSE_MISSED_PYTHON;
	return true;
}
