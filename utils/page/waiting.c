#include "utils/page/waiting.h"

#include <sys/param.h>

void waiting_add(struct waiting *waiting, const struct waits *waits, const struct thread *thread,
		 const struct walk_event *event)
{
	enum wait_state state = shown_wait(waits, thread, event->wait).reason->state;

	waiting->waits = waits;
	waiting->thread = thread;
	waiting->times[state] += event->off;
	waiting->counts[state]++;
	*array_add(&waiting->slices.list) = (struct slice){
		.start = event->time,
		.end = event->time + event->duration,
		.busy = event->off,
		.longest = event->duration,
		.frames = 1,
		.function = event->wait,
		.flags = event->flags & (WALK_CUT_START | WALK_CUT_END),
	};
}

void waiting_write(struct tables *tables, const struct waiting *waiting, size_t track,
		   const uint32_t *places)
{
	uint64_t since = 0;

	array_for_each(slice, &waiting->slices.list) {
		struct shown_wait shown =
			shown_wait(waiting->waits, waiting->thread, slice->function);
		const struct thread *waker = shown.waker;
		struct actor_label label =
			waker ? actor_label(&waker->of_thread) : (struct actor_label){ "" };
		uint64_t woken = waker ? MIN(shown.wait->woken, slice->end) : slice->end;

		tables_add(tables, NUMBER("track", track), NUMBER("gap", slice->start - since),
			   NUMBER("length", slice->end - slice->start), NUMBER("off", slice->busy),
			   NUMBER("merged", slice->frames - 1),
			   NUMBER("reason", shown.wait->reason), TEXT("wakerTid", label.text),
			   NUMBER("wakerPlace", waker ? places[shown.wait->waker] : 0),
			   NUMBER("delay", slice->end - woken), NUMBER("wasHeld", shown.was_held),
			   NUMBER("timedOut", shown.wait->timed_out),
			   NUMBER("isEstimate", shown.wait->is_spread),
			   NUMBER("flags", slice->flags));
		since = slice->end;
	}
}

void waiting_write_totals(struct tables *tables, const struct waiting *waiting, size_t track)
{
	for (size_t state = 0; state < WAIT_STATES; state++)
		if (waiting->counts[state])
			tables_add(tables, NUMBER("track", track),
				   TEXT("state", wait_state_keys[state]),
				   NUMBER("time", waiting->times[state]),
				   NUMBER("waits", waiting->counts[state]));
}

void waiting_write_reasons(struct tables *tables)
{
	for (enum wait_reason reason = 0; reason < WAIT_REASONS; reason++) {
		AUTO_FREE char *title = shown_wait_title(reason);

		tables_add(tables, TEXT("title", title),
			   TEXT("state", wait_state_keys[wait_reasons[reason].state]));
	}
	tables_end(tables, "waitReasons");
}
