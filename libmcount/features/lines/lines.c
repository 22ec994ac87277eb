#include "libmcount/features/lines/lines.h"

#include <stdio.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/features/lines/monitor.h"
#include "libmcount/features/lines/positions.h"
#include "libmcount/features/lines/tracer.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/resume.h"
#include "utils/format/lines.h"

struct loss {
	const char *name;
	const char *why;
};

static void log_loss(void *argument)
{
	const struct loss *loss = argument;
	char *reason;

	if (asprintf(&reason, "some lines of %s are left out, as %s", loss->name, loss->why) < 0)
		process_gap("some lines are left out", 0);
	else
		process_gap(reason, 0);
}

void lines_note_loss(handle_t handle, const char *why)
{
	struct action *action = action_of(handle);

	if (pause_is_on() || action->lines_lost_in == process.serial)
		return;
	action->lines_lost_in = process.serial;
	runtime_call(log_loss, &(struct loss){ action->name ? action->name : "a function", why });
}

void lines_prepare(PyObject *code, handle_t handle)
{
	struct action *action = action_of(handle);
	size_t name =
		python.layout.code_qualname ? python.layout.code_qualname : python.layout.code_name;

	if (!action->name)
		action->name = python_text(PY_FIELD(PyObject *, code, name));
	positions_forget(code);
	if (python.layout.version >= PY(3, 12))
		objects_call(line_monitor_add, code);
	else
		line_tracer_install();
}

/* The function's frame, if no other Python frame is open inside it. */
static const struct frame *find_frame(const struct thread *thread, handle_t handle)
{
	const struct frame *frame = thread_top(thread, thread_state(thread));

	while (frame > thread->frames && !(frame->function & FRAME_PYTHON))
		frame--;
	return stale_is_of(frame, handle) ? frame : NULL;
}

/* A hidden function's cost matters only if there is a frame to take it off. */
static bool is_inside_shown(const struct frame *frame)
{
	return (frame->selection & ~SELECTION_OWN) >= SELECT_LEVEL;
}

/* Writes a NOTE_LINE_PLACE if the next note needs one. False if that note is to be left out. */
static bool place(struct thread *thread, const struct frame *frame, handle_t handle, uint32_t line)
{
	uint32_t inside = 0;

	for (const struct frame *at = thread_top(thread, thread_state(thread)); at > frame; at--)
		inside += !(at->selection & SELECT_HIDDEN);
	if (inside > LINE_MAX_FRAMES || line > LINE_MAX_NUMBER) {
		lines_note_loss(handle, "its regions are too deep, or its line numbers too high");
		return false;
	}
	if (inside || line >> LINE_LOW_BITS)
		thread_stamp(thread, line_place_operand(inside, line));
	return true;
}

void lines_enter(struct thread *thread, handle_t handle, enum event_kind kind, PyObject *frame)
{
	const struct frame *own = find_frame(thread, handle);
	struct {
		struct line_entry entry;
		uint64_t spare; /* for thread_attach_note() to read */
	} note = { 0 };

	if (!own)
		return;
	if (own->selection & SELECT_HIDDEN) {
		if (is_inside_shown(own))
			thread_tell(thread, EVENT_OVERHEAD, overhead_operand(COST_LINE_ENTRY, 1));
		return;
	}
	if (frame && python.hook == PYTHON_HOOK_MONITOR)
		lines_note_loss(handle, LINES_TOO_LATE);
	if (handle & HANDLE_GENERATOR) {
		frame = frame ? frame : python_running_frame();
		note.entry.generator = (uintptr_t)frame;
		note.entry.line = kind == EVENT_RESUME ? positions_of_frame(frame).line : 0;
	}
	if (place(thread, own, handle, 0))
		thread_attach_note(thread, NOTE_LINE_ENTRY, (const uint8_t *)&note,
				   handle & HANDLE_GENERATOR ? sizeof(note.entry) : 0);
}

__attribute__((noinline)) static void begin_slowly(handle_t handle, uint32_t line, uint32_t length)
{
	struct thread *thread = python.starting ? NULL : resume_thread();
	const struct frame *frame = thread ? find_frame(thread, handle) : NULL;

	if (!frame)
		return;
	if (!(frame->selection & SELECT_HIDDEN)) {
		if (place(thread, frame, handle, line))
			thread_stamp(thread, line_operand(NOTE_LINE, line, length));
	} else if (is_inside_shown(frame)) {
		thread_stamp(thread, line_operand(NOTE_LINE_HIDDEN, 0, length));
	}
}

void lines_begin(handle_t handle, uint32_t line, uint32_t length)
{
	pause_notice();

	struct thread *thread = thread_current;
	const struct frame *top = thread_top(thread, thread_state(thread));

	if (likely(!hooks_pause_matters() && stale_is_of(top, handle) &&
		   !(top->selection & SELECT_HIDDEN) && !(line >> LINE_LOW_BITS)))
		thread_stamp(thread, line_operand(NOTE_LINE, line, length));
	else if (!pause_is_settled())
		begin_slowly(handle, line, length);
}
