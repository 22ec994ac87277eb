#include "utils/view/waiting.h"

#include <inttypes.h>

#include "utils/base/map.h"

#define MAX_STACKS 10u
#define MAX_FRAMES 12u

/* Tasks with the same stack. */
struct crowd {
	const struct waiting_task *longest;
	uint64_t count;
};

/* In a deep stack, the project's frames and the innermost few say the most. */
static void print_stack(struct output *out, const struct trace *trace, const number_array *stack)
{
	size_t shown = 0, skipped = 0;

	for (size_t i = stack->count; i--;) {
		const struct function *function = &trace->functions.items[stack->items[i]];

		if (stack->count > MAX_FRAMES && shown >= (function->is_own ? MAX_FRAMES : 3)) {
			skipped++;
			continue;
		}

		AUTO_FREE char *location = format_location(function);

		if (skipped)
			output_format(out, "#       and %zu more\n", skipped);
		format_text(out, "#       ", function_shown(function), "  ");
		output_format(out, "%s\n", location);
		skipped = 0;
		shown++;
	}
	if (skipped)
		output_format(out, "#       and %zu more\n", skipped);
}

void waiting_print(struct output *out, const struct trace *trace,
		   const struct suspensions *suspensions)
{
	AUTO_FREE_MAP MAP(struct crowd) crowds = { 0 };
	uint64_t listed = 0;

	array_for_each(task, &suspensions->waiting) {
		struct crowd *crowd =
			map_at(&crowds, task->stack.items, task->stack.count * sizeof(uint32_t));

		if (!crowd->count++)
			crowd->longest = task;
	}
	if (crowds.count)
		output_string(
			out,
			"\n# Tasks that were still suspended at the end, innermost call first\n");
	for (size_t i = 0; i < crowds.count && i < MAX_STACKS; i++) {
		const struct crowd *crowd = &crowds.items[i];

		output_format(out, "#   [%6s] ",
			      actor_label(&crowd->longest->thread->of_thread).text);
		format_text(out, "", crowd->longest->name, "");
		output_format(out, ", for %s so far", units_time(crowd->longest->waited).text);
		if (crowd->count > 1)
			output_format(out, ", and %" PRIu64 " more with this stack",
				      crowd->count - 1);
		output_string(out, "\n");
		print_stack(out, trace, &crowd->longest->stack);
		listed += crowd->count;
	}
	if (listed < suspensions->waiting_count)
		output_format(out, "#   and %" PRIu64 " more tasks\n",
			      suspensions->waiting_count - listed);
}

void waiting_json(struct json *json, const struct trace *trace,
		  const struct suspensions *suspensions)
{
	if (!suspensions->waiting_count)
		return;
	json_number(json, JSON_LINE "suspended_task_count", suspensions->waiting_count);
	json_open(json, "suspended_tasks", '[');
	array_for_each(task, &suspensions->waiting) {
		json_open(json, JSON_LINE "", '{');
		json_string(json, "name", task->name);
		format_json_thread(json, task->thread);
		json_number(json, "since_ns", task->since);
		json_number(json, "waited_ns", task->waited);
		json_open(json, "stack", '[');
		array_for_each(function, &task->stack)
			json_string(json, "", trace->functions.items[*function].name);
		json_close(json);
		json_close(json);
	}
	json_close(json);
}
