#include "utils/record/triggers.h"

#include <ctype.h>
#include <sys/param.h>

#include "utils/base/units.h"
#include "utils/format/name.h"
#include "utils/record/verdicts.h"

#define RAISE_SUFFIX "@raise"

#define for_each_trigger(trigger, triggers, marks)                                                 \
	array_for_each(trigger, &(triggers)->list)                                                 \
		if ((marks) >> ((trigger) - (triggers)->list.items) & 1)

const char *trigger_option(const struct trigger *trigger)
{
	return trigger->kind == TRIGGER_KEEP_SLOW ? "--keep-slow" : "--snapshot-on";
}

static char *trimmed(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return memory_check(strndup(start, (size_t)(end - start)));
}

/* A name may have a ">" of its own, as <lambda> does, so the time follows the last. */
static bool parse(struct trigger *trigger, bool is_regex, struct error *error)
{
	const char *given = trigger->given, *option = trigger_option(trigger);
	const char *at = strrchr(given, '@'), *sign = strrchr(given, '>');
	bool may_raise = trigger->kind != TRIGGER_KEEP_SLOW;
	AUTO_FREE char *time = sign ? trimmed(sign + 1, sign + strlen(sign)) : NULL;
	struct pattern pattern;
	char problem[128];

	if (may_raise && at && strcmp(at, RAISE_SUFFIX) == 0)
		trigger->kind = TRIGGER_SNAPSHOT_RAISE;
	else if (!sign || !*time)
		return error_set(
			error,
			"%s '%s' is not PATTERN>TIME%s; quote it, as in 'handle>250ms', or "
			"the shell takes the >",
			option, given, may_raise ? " or PATTERN" RAISE_SUFFIX : "");
	else if (!units_parse_time(time, strlen(time), &trigger->time))
		return error_set(error, "%s '%s': '%s' is not a time with a unit, such as 250ms",
				 option, given, time);
	trigger->pattern = trimmed(given, trigger->kind == TRIGGER_SNAPSHOT_RAISE ? at : sign);
	if (!*trigger->pattern)
		return error_set(error, "%s '%s' names no function", option, given);
	if (!pattern_compile(&pattern, trigger->pattern, is_regex, 0, problem, sizeof(problem)))
		return error_set(error, "'%s' is not a regular expression: %s", trigger->pattern,
				 problem);
	pattern_free(&pattern);
	return true;
}

bool trigger_list_parse(trigger_array *list, const struct record_options *options,
			struct error *error)
{
	array_for_each(given, &options->keep_slow)
		*array_add(list) = (struct trigger){ .kind = TRIGGER_KEEP_SLOW, .given = *given };
	array_for_each(given, &options->snapshot_on)
		*array_add(list) =
			(struct trigger){ .kind = TRIGGER_SNAPSHOT_SLOW, .given = *given };
	array_for_each(trigger, list)
		if (!parse(trigger, options->regex, error))
			return false;
	return list->count <= TRIGGERS_MAX ||
	       error_set(error,
			 "--keep-slow and --snapshot-on take at most %d patterns together; one "
			 "pattern can match many functions",
			 TRIGGERS_MAX);
}

void trigger_list_free(trigger_array *list)
{
	array_for_each(trigger, list)
		free(trigger->pattern);
	free(list->items);
	*list = (trigger_array){ 0 };
}

void triggers_begin(struct triggers *triggers, bool is_regex)
{
	for (size_t i = 0; i < triggers->list.count; i++) {
		const struct trigger *trigger = &triggers->list.items[i];

		pattern_compile(&triggers->patterns[i], trigger->pattern, is_regex, 1u << i, NULL,
				0);
		triggers->marks[trigger->kind] |= 1u << i;
	}
	triggers->catalog->patterns = triggers->patterns;
	triggers->catalog->pattern_count = triggers->list.count;
}

void triggers_end(struct triggers *triggers)
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++)
		pattern_free(&triggers->patterns[i]);
	verdicts_forget_tickets(triggers);
	free(triggers->stand_ins.items);
	free(triggers->cause);
}

static uint64_t ticks_of(const struct triggers *triggers, uint64_t nanoseconds)
{
	return (uint64_t)MIN(header_rate(triggers->header) * (double)nanoseconds, 0x1p62);
}

static uint64_t nanoseconds_of(const struct triggers *triggers, uint64_t ticks)
{
	return (uint64_t)MIN((double)ticks / header_rate(triggers->header), 0x1p62);
}

uint64_t triggers_keep_limit(const struct triggers *triggers, uint32_t function)
{
	unsigned marks = triggers_function(triggers, function)->marks;
	uint64_t least = UINT64_MAX;

	for_each_trigger(trigger, triggers, marks & triggers->marks[TRIGGER_KEEP_SLOW]) least =
		MIN(least, trigger->time);
	return ticks_of(triggers, least);
}

/* The first cause stands for all that come before the snapshot is taken. */
static void call_for_snapshot(struct triggers *triggers, const struct trigger *trigger,
			      const struct trigger_call *call)
{
	const char *name = triggers_function(triggers, call->function)->name;

	if (triggers->cause)
		return;
	triggers->cause =
		trigger->kind == TRIGGER_SNAPSHOT_RAISE
			? memory_format("%s raised an exception in thread %d", name, call->tid)
			: memory_format("%s %s %s in thread %d", name,
					call->exit == EVENT_ABANDON ? "had not ended after"
								    : "took",
					units_time(nanoseconds_of(triggers, call->ticks)).text,
					call->tid);
}

void triggers_take_call(struct triggers *triggers, const struct trigger_call *call)
{
	const struct catalog_function *function = triggers_function(triggers, call->function);
	uint64_t time = nanoseconds_of(triggers, call->ticks);

	for_each_trigger(trigger, triggers, function->marks)
	{
		bool is_hit = trigger->kind == TRIGGER_SNAPSHOT_RAISE ? call->exit == EVENT_RAISE
								      : time > trigger->time;
		bool is_known = trigger->kind == TRIGGER_SNAPSHOT_SLOW && call->has_fired;

		trigger->calls++;
		trigger->hits += is_hit;
		trigger->longest = MAX(trigger->longest, time);
		trigger->can_raise |= function->kind != FUNCTION_KIND_REGION;
		if (is_hit && !is_known && trigger->kind != TRIGGER_KEEP_SLOW)
			call_for_snapshot(triggers, trigger, call);
	}
}

bool triggers_take_overdue(struct triggers *triggers, const struct trigger_call *call)
{
	unsigned marks = triggers_function(triggers, call->function)->marks;

	for_each_trigger(trigger, triggers, marks & triggers->marks[TRIGGER_SNAPSHOT_SLOW])
	{
		if (nanoseconds_of(triggers, call->ticks) > trigger->time) {
			call_for_snapshot(triggers, trigger, call);
			return true;
		}
	}
	return false;
}

static void add_gap(struct triggers *triggers, struct trigger *trigger)
{
	AUTO_FREE char *reason =
		memory_format("--keep-slow dropped the quick calls of '%s'; only " NAME_DROPPED
			      " has their time, "
			      "and no figure counts what they called",
			      trigger->pattern, "NAME");
	struct log_record record = { .type = LOG_GAP };

	record.numbers[GAP_REQUESTED] = trigger->has_dropped = true;
	record.strings[GAP_REASON] = log_text(reason);
	header_append(triggers->header, &record);
}

uint32_t triggers_stand_in(struct triggers *triggers, uint32_t index)
{
	uint32_t *id = array_at(&triggers->stand_ins, index);

	if (*id || triggers->control->functions >= EVENT_MAX_ID)
		return *id;

	const struct catalog_function *function = triggers_function(triggers, index);
	AUTO_FREE char *name = memory_format(NAME_DROPPED, function->name);
	struct log_record record = { .type = LOG_FUNCTION };

	record.numbers[FUNCTION_ID] = *id = ++triggers->control->functions;
	record.numbers[FUNCTION_KIND] = function->kind;
	record.numbers[FUNCTION_LINE] = function->line;
	record.numbers[FUNCTION_BARE] = true;
	record.numbers[FUNCTION_AWAITS] = function->awaits;
	record.strings[FUNCTION_MODULE] = log_text(function->module);
	record.strings[FUNCTION_QUALNAME] = log_text(name);
	record.strings[FUNCTION_FILE] = log_text(function->file);
	record.strings[FUNCTION_STANDS_FOR] = log_text(function->name);
	header_append(triggers->header, &record);
	for_each_trigger(trigger, triggers,
			 function->marks &
				 triggers->marks[TRIGGER_KEEP_SLOW]) if (!trigger->has_dropped)
		add_gap(triggers, trigger);
	return *id;
}

void triggers_note_lacking_runs(struct triggers *triggers)
{
	if (!triggers->lacks_runs)
		header_append(triggers->header, &(struct log_record){ .type = LOG_LACKS_RUNS });
	triggers->lacks_runs = true;
}
