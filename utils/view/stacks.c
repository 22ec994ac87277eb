#include "utils/view/stacks.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "utils/base/map.h"
#include "utils/base/units.h"
#include "utils/view/format.h"
#include "utils/view/shorten.h"
#include "utils/view/terminal.h"

#define MAX_NAME_WIDTH 56

/* More of the same frame than this, or more names in a list, are only counted. */
#define MAX_REPEATS 3
#define MAX_LISTED 5

static bool is_same_place(const struct stack_frame *one, const struct stack_frame *other)
{
	return one->name == other->name && one->file == other->file && one->line == other->line;
}

static void print_frame(struct output *out, const struct stacks *stacks,
			const struct stack_frame *frame, size_t width)
{
	AUTO_FREE char *name = text_escape(frame->name, TEXT_TERMINAL);
	AUTO_FREE char *place =
		format_location(&(struct function){ .file = frame->file, .line = frame->line });
	const char *colour = terminal_kind_colour(out, frame->kind);
	size_t used = shorten_width(name), indent = stacks->trace ? UNITS_TIME_WIDTH + 4 : 4;

	output_spaces(out, stacks->trace ? 1 : indent);
	if (stacks->trace) {
		units_format_time(output_claim(out, UNITS_TIME_WIDTH), frame->open);
		output_string(out, frame->is_inherited ? "+  " : "   ");
	}
	output_format(out, "%s%s%s", colour, name, *colour ? COLOUR_RESET : "");
	if (*place) {
		size_t before = indent + MAX(width, used) + 2;

		output_spaces(out, before - indent - used);
		output_string(out, terminal_colour(out, COLOUR_DIM));
		shorten_line(out, place, strlen(place),
			     out->columns > before + MAX_NAME_WIDTH / 2 ? out->columns - before
									: SIZE_MAX);
		output_string(out, terminal_colour(out, COLOUR_RESET));
	}
	output_string(out, "\n");
}

static void print_frames(struct output *out, const struct stacks *stacks,
			 const stack_frames *frames)
{
	size_t width = 0;

	array_for_each(frame, frames)
		width = MAX(width, MIN(shorten_width(frame->name), MAX_NAME_WIDTH));
	for (size_t i = 0, same; i < frames->count; i += same) {
		for (same = 1; i + same < frames->count &&
			       is_same_place(&frames->items[i], &frames->items[i + same]);)
			same++;
		same = same > MAX_REPEATS ? same : 1;
		print_frame(out, stacks, &frames->items[i], width);
		if (same == 1)
			continue;
		output_format(out, "    ... %zu more of the same\n", same - 2);
		print_frame(out, stacks, &frames->items[i + same - 1], width);
	}
}

static void print_lack(struct output *out, const char *lack)
{
	AUTO_FREE char *safe = text_escape(lack, TEXT_TERMINAL);

	terminal_note(out, safe);
}

static void print_thread(struct output *out, const struct stacks *stacks,
			 const struct stack_thread *thread)
{
	const struct thread *recorded = thread->recorded;

	output_format(out, "\n%sThread ", terminal_colour(out, COLOUR_BOLD));
	if (recorded)
		output_string(out, actor_label(&recorded->of_thread).text);
	else
		output_format(out, "%d", thread->tid);
	format_text(out, " ", thread->name, terminal_colour(out, COLOUR_RESET));
	if (thread->inner_tid != thread->tid)
		output_format(out, " (%d in its namespace)", thread->inner_tid);
	if (recorded && stacks->trace->processes.count > 1)
		output_format(out, " of process %s", actor_label(&recorded->of_process).text);
	if (recorded)
		format_place(out, recorded);
	if (!recorded)
		output_format(out, ": %s", thread->state);
	else if (strcmp(thread->state, "raised") == 0)
		output_string(out, ": an exception ended these calls");
	else if (thread->quiet)
		output_format(out, ": last event %s earlier", units_time(thread->quiet).text);
	output_string(out, "\n");
	print_frames(out, stacks, &thread->frames);
	if (thread->lack)
		print_lack(out, thread->lack);
}

static void print_names(struct output *out, const struct stacks *stacks, const number_array *tasks)
{
	for (size_t i = 0; i < tasks->count && i < MAX_LISTED; i++)
		format_text(out, i ? ", " : "", stacks->tasks.items[tasks->items[i]].name, "");
	if (tasks->count > MAX_LISTED)
		output_format(out, " and %zu more", tasks->count - MAX_LISTED);
}

static void print_alike(struct output *out, const struct stacks *stacks, const number_array *alike)
{
	const struct stack_task *task = &stacks->tasks.items[alike->items[0]];

	output_format(out, "\n%sTask%s ", terminal_colour(out, COLOUR_BOLD),
		      alike->count > 1 ? "s" : "");
	print_names(out, stacks, alike);
	output_string(out, terminal_colour(out, COLOUR_RESET));
	if (stacks->trace && stacks->trace->processes.count > 1)
		output_format(out, " of process %d", task->pid);
	output_format(out, ": %s", task->state);
	if (task->tid)
		output_format(out, " in thread %d", task->tid);
	output_string(out, task->awaits.count ? " for " : "");
	print_names(out, stacks, &task->awaits);
	output_string(out, alike->count > 1 && stacks->trace ? "; the times are the first one's\n"
							     : "\n");
	print_frames(out, stacks, &task->frames);
}

/* A server may have thousands of tasks at one line, which are shown as one. */
static void print_tasks(struct output *out, const struct stacks *stacks)
{
	AUTO_FREE_MAP MAP(number_array) groups = { 0 };
	AUTO_FREE ARRAY(uintptr_t) key = { 0 };

	array_for_each(task, &stacks->tasks) {
		const uintptr_t own[] = { (uintptr_t)task->state, (uintptr_t)task->pid,
					  (uintptr_t)task->tid, (uintptr_t)task->awaits.items };

		key.count = 0;
		array_append(&key, own, COUNT_OF(own));
		array_for_each(frame, &task->frames) {
			const uintptr_t place[] = { (uintptr_t)frame->name, (uintptr_t)frame->file,
						    frame->line };

			array_append(&key, place, COUNT_OF(place));
		}

		number_array *alike = map_at(&groups, key.items, key.count * sizeof(*key.items));

		*array_add(alike) = (uint32_t)(task - stacks->tasks.items);
	}
	array_for_each(alike, &groups) {
		print_alike(out, stacks, alike);
		free(alike->items);
	}
}

static bool has_status(const struct trace *trace)
{
	return trace->has_end && !trace->is_in_process;
}

static void print_heading(struct output *out, const struct stacks *stacks)
{
	const struct trace *trace = stacks->trace;

	if (!trace) {
		output_format(out, "Process %d", stacks->pid);
		if (stacks->python)
			format_text(out, ", Python ", stacks->python, "");
		format_text(out, ": ", stacks->command, "\n");
		return;
	}
	format_text(out, "", trace->command, ": ");
	if (stacks->moment)
		output_format(out, "%s into the run\n", units_time(stacks->moment).text);
	else if (!has_status(trace))
		output_string(out, trace->is_live ? "being recorded\n"
						  : "at the end of the recording\n");
	else if (WIFSIGNALED(trace->status))
		output_format(out, "killed by signal %d (%s)\n", WTERMSIG(trace->status),
			      strsignal(WTERMSIG(trace->status)));
	else
		output_format(out, "exit status %d\n", WEXITSTATUS(trace->status));
	terminal_note(
		out,
		!stacks->threads.count && !stacks->tasks.count ? "No frame was open."
		: trace->sites.count
			? "Times say how long each call has been open, and with + at least. Lines "
			  "are those of the calls, where known."
			: "Times say how long each call has been open, and with + at least. Lines "
			  "are those of the definitions; record --call-sites gives the calls'.");
}

static void json_frames(struct json *json, const struct stacks *stacks, const stack_frames *frames)
{
	json_open(json, "frames", '[');
	array_for_each(frame, frames) {
		json_open(json, JSON_ROW " ", '{');
		json_string(json, "name", frame->name);
		json_string(json, "file", frame->file);
		json_number(json, "line", frame->line);
		json_word(json, "kind", function_kind_name(frame->kind));
		if (stacks->trace) {
			json_number(json, "open_ns", frame->open);
			json_bool(json, "began_earlier", frame->is_inherited);
			json_bool(json, "line_is_definition", frame->is_definition);
		}
		json_close(json);
	}
	json_close(json);
}

static void json_opening(struct json *json, const struct stacks *stacks)
{
	const struct trace *trace = stacks->trace;

	if (trace) {
		format_json_opening(json, trace);
		json_string(json, "command", trace->command);
		json_number_if(json, "exit_status", has_status(trace) && WIFEXITED(trace->status),
			       (uint64_t)WEXITSTATUS(trace->status));
		json_number_if(json, "signal", has_status(trace) && WIFSIGNALED(trace->status),
			       (uint64_t)WTERMSIG(trace->status));
		return;
	}
	json_open(json, "", '{');
	json_number(json, "version", FORMAT_JSON_VERSION);
	json_format(json, "pid", "%d", stacks->pid);
	json_string(json, "command", stacks->command);
	json_string(json, "python", stacks->python);
	json_strings(json, "lacks", stacks->lacks.items, stacks->lacks.count);
}

static void print_json(struct json *json, const struct stacks *stacks)
{
	json_opening(json, stacks);
	json_open(json, JSON_LINE "threads", '[');
	array_for_each(thread, &stacks->threads) {
		json_open(json, JSON_ROW, '{');
		if (thread->recorded) {
			format_json_thread(json, thread->recorded);
			json_number(json, "quiet_ns", thread->quiet);
		} else {
			json_format(json, "tid", "%d", thread->tid);
			json_format(json, "inner_tid", "%d", thread->inner_tid);
		}
		json_string(json, "name", thread->name);
		json_word(json, "state", thread->state);
		json_string(json, "lacks", thread->lack);
		json_frames(json, stacks, &thread->frames);
		json_close(json);
	}
	json_close(json);
	json_open(json, JSON_LINE "tasks", '[');
	array_for_each(task, &stacks->tasks) {
		json_open(json, JSON_ROW, '{');
		json_number(json, "id", (uint64_t)(task - stacks->tasks.items));
		json_string(json, "name", task->name);
		json_word(json, "state", task->state);
		json_format(json, "pid", "%d", task->pid);
		json_number_if(json, "tid", task->tid, (uint32_t)task->tid);
		json_open(json, "awaits", '[');
		array_for_each(index, &task->awaits) {
			json_open(json, "", '{');
			json_number(json, "id", *index);
			json_string(json, "name", stacks->tasks.items[*index].name);
			json_close(json);
		}
		json_close(json);
		json_frames(json, stacks, &task->frames);
		json_close(json);
	}
	json_finish(json);
}

void stacks_print(struct output *out, const struct stacks *stacks, enum view_format format)
{
	if (format == VIEW_JSON) {
		print_json(&(struct json){ .out = out }, stacks);
		return;
	}
	print_heading(out, stacks);
	array_for_each(thread, &stacks->threads)
		print_thread(out, stacks, thread);
	print_tasks(out, stacks);
}
