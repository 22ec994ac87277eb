#include "utils/analysis/shown_waits.h"

/* Shorter estimates are mostly interrupts, and the error of reading two clocks. */
#define LEAST_ESTIMATE 250000

static bool give_wait(const void *waits, const struct thread *thread, uint32_t index,
		      struct walk_wait *given)
{
	const struct thread_waits *of_thread = waits_of(waits, thread);

	if (index >= of_thread->list.count)
		return false;

	const struct wait *wait = &of_thread->list.items[index];
	bool is_noise = wait->is_spread && wait->off < LEAST_ESTIMATE;

	*given = (struct walk_wait){ wait->start, wait->end, is_noise ? 0 : wait->off,
				     wait->is_spread };
	return true;
}

void shown_waits_keep(struct walk *walk, const struct waits *waits)
{
	if (waits)
		walk_keep_waits(walk, give_wait, waits);
}

struct shown_wait shown_wait(const struct waits *waits, const struct thread *thread, uint32_t index)
{
	const struct wait *wait = &waits_of(waits, thread)->list.items[index];

	return (struct shown_wait){
		.wait = wait,
		.reason = &wait_reasons[wait->reason],
		.waker = wait->waker == WAITS_NO_THREAD ? NULL
							: &waits->trace->threads.items[wait->waker],
		.was_held = wait->reason == REASON_GIL ||
			    (wait->reason == REASON_LOCK && wait->resource),
	};
}

char *shown_wait_title(enum wait_reason reason)
{
	if (reason == REASON_SLEEP || reason == REASON_PREEMPTED)
		return memory_string(reason == REASON_SLEEP ? "sleeping" : "preempted");
	return wait_reasons[reason].phrase
		       ? memory_format("waiting for %s", wait_reasons[reason].phrase)
		       : memory_string("blocked");
}
