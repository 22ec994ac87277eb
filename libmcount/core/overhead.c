#include "libmcount/core/overhead.h"

#include "libmcount/core/pace.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/sync.h"

/* A slow path that takes this many ticks is given a place in time, and not only an amount. */
#define LONG_SLOW_PATH (1u << 16)

#define MAX_PACES 64

static uint16_t blend(uint16_t mean, uint16_t latest, int count)
{
	return mean ? (uint16_t)(mean + (latest - mean) / count) : latest;
}

/* A chunk has one pace. Under a filter a chunk may last long, so it gets the mean of many. */
void overhead_measure_pace(struct thread *thread)
{
	struct ring_header *header = thread->ring.header;
	uint32_t stride = (uint32_t)(thread->state >> 32) / THREAD_STRIDE;
	struct pace mean = header->pace;
	struct pace latest =
		recording.control->clock == CLOCK_SOURCE_COUNTER && !runtime.clock_stopped_at
			? pace_measure(arch_hot_ticks)
			: pace_measure(runtime_clock);

	thread->paces = stride == thread->paced_stride ? MIN(thread->paces + 1, MAX_PACES) : 2;
	thread->paced_stride = stride;
	mean.work = blend(mean.work, latest.work, thread->paces);
	mean.clock = thread->sampled.now ? 0 : blend(mean.clock, latest.clock, thread->paces);
	header->pace = mean;
}

/* Outside every frame that is shown, there is no time to take it off, but --waits has a use. */
static bool is_wanted(const struct thread *thread)
{
	if (!thread->process || thread->process != process.serial || pause_is_on())
		return false;
	return sync_is_wanted() || thread_shows_any_frame(thread);
}

void overhead_since(uint64_t began)
{
	static THREAD_LOCAL uint64_t owed;
	static THREAD_LOCAL bool is_writing;
	struct thread *thread = thread_current;

	if (!is_wanted(thread))
		return;
	owed += runtime_clock() - began;
	if (is_writing)
		return;
	is_writing = true;
	sync_catch_up();

	/* Writing may take a slow path too. */
	for (int pass = 0; pass < 2 && owed; pass++) {
		uint64_t ticks = owed;

		owed = 0;
		if (ticks >= LONG_SLOW_PATH)
			thread_sync(thread, SYNC_TRACER, 0, ticks, 0);
		else
			thread_tell(thread, EVENT_OVERHEAD,
				    overhead_operand(COST_TICKS, (uint32_t)ticks));
	}
	sync_after_slow_path();
	is_writing = false;
}
