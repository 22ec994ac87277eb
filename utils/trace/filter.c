#include "utils/trace/filter.h"

#include "utils/format/name.h"
#include "utils/trace/call_id.h"
#include "utils/trace/during.h"
#include "utils/trace/file_filter.h"
#include "utils/trace/logical.h"
#include "utils/trace/spellings.h"
#include "utils/trace/suggest.h"

typedef ARRAY(struct pattern) pattern_array;

static bool compile_list(const struct filter *filter, const string_array *texts, unsigned mark,
			 pattern_array *patterns, struct error *error)
{
	struct pattern pattern;
	char problem[128];

	array_for_each(text, texts) {
		if (!pattern_compile(&pattern, *text, filter->regex, mark, problem,
				     sizeof(problem)))
			return error_set(error, "'%s' is not a regular expression: %s", *text,
					 problem);
		*array_add(patterns) = pattern;
	}
	return true;
}

static bool compile(const struct filter *filter, pattern_array *patterns, struct error *error)
{
	return compile_list(filter, &filter->only, SELECT_ONLY, patterns, error) &&
	       compile_list(filter, &filter->exclude, SELECT_NOT, patterns, error) &&
	       compile_list(filter, &filter->hide, SELECT_HIDE, patterns, error);
}

static bool compile_targets(const struct filter *filter, pattern_array *patterns,
			    struct error *error)
{
	return compile_list(filter, &filter->targets, SELECT_ONLY, patterns, error);
}

static void free_patterns(pattern_array *patterns)
{
	array_for_each(pattern, patterns)
		pattern_free(pattern);
	free(patterns->items);
}

bool filter_check(const struct filter *filter, struct error *error)
{
	AUTO(free_patterns) pattern_array patterns = { 0 };

	return compile(filter, &patterns, error) && compile_targets(filter, &patterns, error) &&
	       file_filter_check(filter, error);
}

bool filter_prepare(struct filter *filter, struct trace *trace, struct error *error)
{
	if (filter->during && during_find_region(trace, filter->during) == FUNCTION_UNKNOWN)
		return error_set(error, "%s has no region named '%s'%s", trace->directory,
				 filter->during, suggest_region(trace, filter->during).text);
	if (filter->call && !call_id_parse(trace, filter->call, &(struct call_id){ 0 }))
		return error_set(error, "%s has no call with the id '%s'; xtrace slowest gives ids",
				 trace->directory, filter->call);
	filter->awaits |=
		filter->call && logical_has_suspensions(trace) && logical_is_of_use(trace);
	return !filter->awaits || logical_load(trace, error);
}

static bool allows(const actor_pattern_array *patterns, const struct actor *actor)
{
	array_for_each(pattern, patterns)
		if (actor_matches(actor, *pattern))
			return true;
	return !patterns->count;
}

bool filter_wants_thread(const struct filter *filter, const struct thread *thread)
{
	return allows(&filter->tids, &thread->of_thread) &&
	       allows(&filter->pids, &thread->of_process);
}

static unsigned marks_of(const struct pattern *patterns, size_t count,
			 const struct function *function)
{
	return spellings_mark(patterns, count, function) |
	       (function->is_import ? patterns_mark(patterns, count, NAME_IMPORT) : 0);
}

static bool is_harness(const struct trace *trace, const struct function *function)
{
	array_for_each(glob, &trace->harness)
		if (strcmp(*glob, function->file) == 0 ||
		    spellings_mark(&(struct pattern){ .text = *glob, .mark = 1 }, 1, function))
			return true;
	return false;
}

static unsigned reading_marks(const struct filter *filter, const struct trace *trace,
			      const struct function *function)
{
	/* A region with a module is a framework's operator, and so a library's function. */
	if (function->kind == FUNCTION_KIND_REGION && !*function->module)
		return FILTER_TRANSPARENT;
	if (filter->all_frames)
		return 0;
	if (strcmp(function->module, NAME_API_MODULE) == 0)
		return FILTER_TRANSPARENT | SELECT_HIDE;
	return is_harness(trace, function) ? FILTER_HARNESS
	       : function->is_standard	   ? FILTER_STANDARD
					   : 0;
}

uint8_t *filter_mark_functions(const struct filter *filter, const struct trace *trace)
{
	uint8_t *marks = memory_zeroed(trace->functions.count, 1);
	AUTO(free_patterns) pattern_array patterns = { 0 };
	struct error unused;

	compile(filter, &patterns, &unused);
	for (size_t i = 0; i < trace->functions.count; i++) {
		const struct function *function = &trace->functions.items[i];

		marks[i] = (uint8_t)(marks_of(patterns.items, patterns.count, function) |
				     reading_marks(filter, trace, function));
		if (function->is_import && !filter->all_frames)
			marks[i] |= SELECT_IMPORT;
		if (function->kind == FUNCTION_KIND_BUILTIN &&
		    name_joins_import(function->module, function->qualname))
			marks[i] |= SELECT_JOINS;
	}
	file_filter_mark(filter, trace, marks);
	return marks;
}

bool *filter_find_targets(const struct filter *filter, const struct trace *trace)
{
	if (!filter->targets.count)
		return NULL;

	bool *targets = memory_zeroed(trace->functions.count, sizeof(*targets));
	AUTO(free_patterns) pattern_array patterns = { 0 };
	struct error unused;

	compile_targets(filter, &patterns, &unused);
	for (size_t i = 0; i < trace->functions.count; i++)
		targets[i] = marks_of(patterns.items, patterns.count, &trace->functions.items[i]);
	return targets;
}

static bool matches_a_function(const struct pattern *pattern, const struct trace *trace)
{
	for (size_t i = FUNCTION_IMPORT + 1; i < trace->functions.count; i++)
		if (marks_of(pattern, 1, &trace->functions.items[i]))
			return true;
	return false;
}

bool filter_find_functions(const struct trace *trace, const char *wanted, bool is_regex,
			   bool *found)
{
	const struct function *functions = trace->functions.items;
	struct pattern pattern;
	bool has_any = false;

	for (size_t i = FUNCTION_IMPORT; i < trace->functions.count; i++)
		has_any |= found[i] = spellings_include(&functions[i], wanted);
	if (has_any || !pattern_compile(&pattern, wanted, is_regex, 1, NULL, 0))
		return has_any;
	for (size_t i = FUNCTION_IMPORT; i < trace->functions.count; i++)
		has_any |= found[i] = marks_of(&pattern, 1, &functions[i]);
	pattern_free(&pattern);
	return has_any;
}

static void check_id(const struct trace *trace, struct actor_pattern pattern, bool is_pid,
		     void (*warn)(const char *format, ...))
{
	const char *one = is_pid ? "process" : "thread", *many = is_pid ? "processes" : "threads";
	struct actor asked = { pattern.number, (int32_t)pattern.id, .shares_id = pattern.number };
	const struct actor *found = NULL;

	array_for_each(thread, &trace->threads) {
		const struct actor *actor = is_pid ? &thread->of_process : &thread->of_thread;

		if (!actor_matches(actor, pattern))
			continue;
		if (found && found->number != actor->number) {
			warn("several %s had the id %u, and all are taken; name one as xtrace info "
			     "does, such as %s",
			     many, pattern.id, actor_label(found).text);
			return;
		}
		found = actor;
	}
	if (!found)
		warn("no %s %s made any calls; xtrace info lists the %s", one,
		     actor_label(&asked).text, many);
}

void filter_find_unused(const struct filter *filter, const struct trace *trace,
			void (*warn)(const char *format, ...))
{
	AUTO(free_patterns) pattern_array patterns = { 0 };
	struct error unused;

	compile(filter, &patterns, &unused);
	compile_targets(filter, &patterns, &unused);
	array_for_each(pattern, &patterns)
		if (!matches_a_function(pattern, trace))
			warn("no function matches '%s'%s", pattern->text,
			     suggest_function(trace, pattern->text, filter->regex, "").text);
	file_filter_find_unused(filter, trace, warn);
	if (filter->awaits && !trace->await_function)
		warn("--awaits changes nothing, as the trace has no coroutine, greenlet or work "
		     "that was handed on");
	array_for_each(tid, &filter->tids)
		check_id(trace, *tid, false, warn);
	array_for_each(pid, &filter->pids)
		check_id(trace, *pid, true, warn);
}
