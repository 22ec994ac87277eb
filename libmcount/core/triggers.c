#include "libmcount/core/triggers.h"

/* The program's own stop() holds until its own start(). */
bool triggers_are_armed_slowly(void)
{
	return *recording.paused == PAUSE_ASKED && pause_chosen() != PAUSE_STOPPED;
}

void triggers_fire(unsigned marks)
{
	struct control *control = recording.control;

	if (marks & SELECT_START) {
		if (!triggers_may_start())
			return;
		control_resume(control);
		control->has_new_window = true;
		effects_note(&control->effects, EFFECTS_OF_START, 0, EFFECT_TAKEN);
	} else if (!pause_is_on()) {
		control_pause(control, PAUSE_ASKED, runtime_clock());
		effects_note(&control->effects, EFFECTS_OF_STOP, 0, EFFECT_TAKEN);
	}
}
