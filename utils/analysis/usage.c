#include "utils/analysis/usage.h"

#include "utils/analysis/packages.h"
#include "utils/analysis/reshape.h"
#include "utils/format/name.h"
#include "utils/trace/walk.h"

enum role {
	ROLE_CALLER = 1,
	ROLE_CALLEE = 2,
	ROLE_TRANSPARENT = 4, /* what it calls is called by its caller */
};

struct collector {
	struct usage *usage;
	const struct trace *trace;
	uint8_t *roles;
};

static const char *keep(struct usage *usage, const char *text)
{
	return intern_string(&usage->strings, text);
}

static uint8_t role_of(struct usage *usage, const struct packages *packages,
		       const struct function *function)
{
	size_t from = packages_match(packages, function, usage->from);
	size_t to = packages_match(packages, function, usage->to);
	bool is_body = name_is_top_level(function->qualname);

	usage->knows_from |= from > 0;
	usage->knows_to |= to > 0;
	if (!from && !to &&
	    (function->kind == FUNCTION_KIND_REGION || reshape_is_of_interpreter(function) ||
	     strcmp(function->module, NAME_API_MODULE) == 0))
		return ROLE_TRANSPARENT;
	return (from && from >= to ? ROLE_CALLER : 0) |
	       (to && to >= from && !is_body ? ROLE_CALLEE : 0);
}

static void count_caller(struct usage *usage, struct usage_function *callee,
			 const struct function *function, const struct call_site *site)
{
	const char *call_file = site ? keep(usage, site->file) : "";
	uint32_t call_line = site ? site->line : 0;
	struct function caller = {
		.name = keep(usage, function->name),
		.file = keep(usage, function->file),
		.line = function->line,
		.kind = function->kind,
	};
	const uintptr_t key[] = { (uintptr_t)callee->name,
				  (uintptr_t)caller.name,
				  (uintptr_t)caller.file,
				  caller.line,
				  caller.kind,
				  site ? (uintptr_t)call_file : 0,
				  call_line };
	uint32_t *place = map_at(&usage->parts, key, sizeof(key));

	if (!*place) {
		*array_add(&callee->callers) =
			(struct usage_caller){ caller, call_file, call_line, 0 };
		*place = (uint32_t)callee->callers.count;
	}
	callee->callers.items[*place - 1].calls++;
}

static void count_call(struct collector *collector, const struct function *caller,
		       const struct call_site *site, const struct function *function,
		       const struct values *values)
{
	struct usage *usage = collector->usage;
	struct usage_function *callee =
		map_at(&usage->functions, function->name, strlen(function->name));

	if (!callee->name) {
		callee->name = keep(usage, function->name);
		callee->public_name = keep(usage, function_public_name(function));
	}
	callee->calls++;
	usage->calls++;
	usage->compiled_calls += !function_kind_is_interpreted(caller->kind);
	count_caller(usage, callee, caller, site);
	/* With -R alone there are values too; a call without arguments has an empty array. */
	if (values && values->arguments.items) {
		usage->described_calls++;
		signatures_count(&usage->reader, &callee->signatures, callee->name, function,
				 values);
	}
}

/* A frame's item is the function that counts as the caller of what the frame calls. */
static void take(struct collector *collector, const struct walk_batch *batch,
		 const struct walk_event *event)
{
	const struct trace *trace = collector->trace;
	const struct function *functions = trace->functions.items;
	uint32_t *frame = walk_frame(uint32_t, batch, event), caller = frame[-1];
	uint8_t role = collector->roles[event->function];

	if (!(event->flags & WALK_EXIT))
		*frame = role & ROLE_TRANSPARENT ? caller : event->function;
	else if ((role & ROLE_CALLEE) && (collector->roles[caller] & ROLE_CALLER) &&
		 !(event->flags & WALK_NOT_A_CALL))
		count_call(collector, &functions[caller],
			   trace_site_is_in(trace, event->site, caller)
				   ? &trace->sites.items[event->site]
				   : NULL,
			   &functions[event->function], walk_values(batch, event));
}

static void add_losses(struct usage *usage, const struct trace *trace, bool names_gaps)
{
	usage->losses.unchecked_events += trace->unchecked_events;
	array_for_each(gap, &trace->gaps) {
		AUTO_FREE char *reason =
			names_gaps ? memory_format("%s (%s)", gap->reason, trace->directory)
				   : memory_string(gap->reason);

		*array_add(&usage->losses.gaps) =
			(struct gap){ keep(usage, reason), gap->process, gap->requested,
				      gap->is_of_samples };
	}
}

static void add_modules(struct usage *usage, const struct trace *trace)
{
	array_for_each(function, &trace->functions) {
		const char *module = function->module, *end = module + strlen(module);

		while (end && end > module &&
		       intern_add_new(&usage->modules, module, (size_t)(end - module)))
			end = memrchr(module, '.', (size_t)(end - module));
	}
}

void usage_add(struct usage *usage, struct trace *trace, const struct filter *filter,
	       bool names_gaps)
{
	struct collector collector = {
		.usage = usage,
		.trace = trace,
		.roles = memory_zeroed(trace->functions.count, 1),
	};
	AUTO(packages_free) struct packages packages = { 0 };
	struct filter unhidden = *filter;

	usage->reader.strings = &usage->strings;
	usage->has_sites |= trace->sites.count > 0;
	packages_init(&packages, trace);
	for (size_t i = FUNCTION_IMPORT + 1; i < trace->functions.count; i++)
		collector.roles[i] = role_of(usage, &packages, &trace->functions.items[i]);

	if (!usage->knows_from || !usage->knows_to)
		add_modules(usage, trace);

	/* What a hidden harness calls would seem to be called by the test. */
	unhidden.all_frames = true;

	struct walk *walk = walk_new(trace, &unhidden, WALK_BY_THREAD);

	walk_keep_values(walk);
	walk_keep_frames(walk, sizeof(uint32_t));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		walk_for_each(event, &batch)
			take(&collector, &batch, event);
	walk_end(walk, &trace->gaps);
	add_losses(usage, trace, names_gaps);
	free(collector.roles);
}

static int compare_functions(const void *left, const void *right)
{
	const struct usage_function *a = left, *b = right;

	return a->calls != b->calls ? ORDER(b->calls, a->calls) : strcmp(a->name, b->name);
}

static int compare_callers(const void *left, const void *right)
{
	const struct usage_caller *a = left, *b = right;
	int order = ORDER(b->calls, a->calls);

	order = order ? order : strcmp(a->function.name, b->function.name);
	order = order ? order : strcmp(a->function.file, b->function.file);
	order = order ? order : ORDER(a->function.line, b->function.line);
	order = order ? order : strcmp(a->call_file, b->call_file);
	return order ? order : ORDER(a->call_line, b->call_line);
}

static void count_operators(struct usage *usage, const struct usage_function *function)
{
	const char *symbol = signatures_operator_of(function->name);

	if (symbol)
		*(signatures_is_indexing(symbol) ? &usage->indexing_calls
						 : &usage->operator_calls) += function->calls;
	else
		array_for_each(tally, &function->signatures.operators)
			usage->operator_calls += tally->calls;
}

void usage_sort(struct usage *usage)
{
	array_sort(&usage->functions, compare_functions);
	array_for_each(function, &usage->functions) {
		array_sort(&function->callers, compare_callers);
		signatures_sort(&function->signatures);
		count_operators(usage, function);
	}
}

struct nearest_hint usage_suggest(const struct usage *usage, const char *package,
				  const char *otherwise)
{
	struct nearest nearest = nearest_new(package, false);

	array_for_each(module, &usage->modules.keys)
		nearest_offer(&nearest, module->bytes, false);
	return nearest_hint(&nearest, otherwise);
}

void usage_free(struct usage *usage)
{
	array_for_each(function, &usage->functions) {
		signatures_free(&function->signatures);
		free(function->callers.items);
	}
	map_free(&usage->functions);
	free(usage->losses.gaps.items);
	map_free(&usage->parts);
	signature_reader_free(&usage->reader);
	intern_free(&usage->modules);
	intern_free(&usage->strings);
}
