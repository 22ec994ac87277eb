#include "utils/gate/meters.h"

#include "utils/gate/call_sites.h"
#include "utils/gate/normalize.h"

/* The rules keep each text once, so its address is the key. */
uint32_t meters_number(struct meters *meters, const char *text)
{
	uint32_t number = intern_add(&meters->patterns.keys, &text, sizeof(text));

	if (number == meters->patterns.count) {
		array_add(&meters->patterns)->text = text;
		if (text)
			globs_add(&meters->index, text, number);
	}
	return number;
}

void meters_init(struct meters *meters, struct spending *spending, const struct rules *rules,
		 struct comparison *comparison, const struct trace *trace)
{
	*meters = (struct meters){
		spending,
		comparison,
		trace,
		rules,
		.concerns = memory_zeroed(trace->functions.count, sizeof(struct concern)),
	};
	tree_init(&meters->paths);
	meters_number(meters, NULL);
	for (uint32_t i = 0; i < rules->budgets.count; i++) {
		const struct budget *budget = &rules->budgets.items[i];
		const uint32_t key[] = { meters_number(meters, budget->under),
					 meters_number(meters, budget->pattern) };
		number_array *alike = map_at(&meters->budgets, key, sizeof(key));

		if (budget->weight == WEIGHT_TIME)
			*array_add(alike) = i;
		meters->patterns.items[key[0]].is_scope = true;
		meters->patterns.items[key[1]].is_callee = true;
		meters->has_scopes |= budget->under && budget->weight == WEIGHT_TIME;
	}
	meters->scratch = memory_zeroed(meters->patterns.count, sizeof(*meters->scratch));
}

static uint8_t *doubts_of(struct meters *meters, size_t budget)
{
	return array_at(&meters->spending->doubts, budget);
}

void meters_end(struct meters *meters)
{
	for (size_t i = 0; i < meters->rules->budgets.count; i++) {
		const struct budget *budget = &meters->rules->budgets.items[i];
		uint32_t scope = meters_number(meters, budget->under);
		uint32_t callee = meters_number(meters, budget->pattern);
		const struct meter_pattern *patterns = meters->patterns.items;

		if (budget->under && budget->weight == WEIGHT_TIME)
			*doubts_of(meters, i) |=
				patterns[callee].callee_doubts &
				(patterns[scope].scope_doubts | DOUBT_OF_ANY_SCOPE);
	}
	for (size_t i = 0; i < meters->trace->functions.count; i++) {
		free(meters->concerns[i].callees.items);
		free(meters->concerns[i].scopes.items);
	}
	array_for_each(alike, &meters->budgets)
		free(alike->items);
	map_free(&meters->budgets);
	map_free(&meters->patterns);
	globs_free(&meters->index);
	tree_free(&meters->paths);
	free(meters->concerns);
	free(meters->scratch);
}

static uint32_t compared_of(const struct meters *meters, const struct function *function)
{
	return normalize_function(meters->comparison, AFTER, meters->trace, function);
}

/* A compiler's clone, such as f.isra.0, is f too. But f.part.0 is only the rest of a call of f. */
static const char *alias_of(const struct meters *meters, const struct function *function)
{
	if (function->former || function->kind != FUNCTION_KIND_NATIVE ||
	    !strpbrk(function->name, ".[") || strstr(function->name, ".part."))
		return function->former;

	uint32_t compared = compared_of(meters, function);

	return meters->comparison->functions.items[compared].name;
}

void meters_match(struct meters *meters, uint32_t index)
{
	const struct function *function = &meters->trace->functions.items[index];
	struct concern *concern = &meters->concerns[index];
	AUTO_FREE number_array found = { 0 };

	globs_find(&meters->index, function->name,
		   (struct aliases){ alias_of(meters, function), function->public_name }, &found);
	array_for_each(number, &found) {
		if (meters->patterns.items[*number].is_callee)
			*array_add(&concern->callees) = *number;
		if (meters->patterns.items[*number].is_scope)
			*array_add(&concern->scopes) = *number;
	}
	concern->is_collection = meters->has_scopes && normalize_role(function) == ROLE_COLLECTION;
	concern->is_known = true;
}

static void add_matched(struct meters *meters, const number_array *patterns)
{
	array_for_each(number, patterns)
		intern_add(&meters->spending->matched, &meters->patterns.items[*number].text,
			   sizeof(const char *));
}

void meters_see(struct meters *meters, uint32_t function)
{
	const struct concern *concern = meters_concern(meters, function);

	if (concern->is_seen)
		return;
	meters->concerns[function].is_seen = true;
	add_matched(meters, &concern->callees);
	add_matched(meters, &concern->scopes);
}

void meters_doubt(struct meters *meters, uint32_t function, enum doubt doubt)
{
	const struct concern *concern = meters_concern(meters, function);

	array_for_each(number, &concern->callees)
		meters->patterns.items[*number].callee_doubts |= doubt;
}

static const struct function *function_at(const struct meters *meters, uint32_t node)
{
	return &meters->trace->functions.items[meters->paths.nodes.items[node].function];
}

/*
 * Of the frames inside libraries, only the direct caller and the scope are of interest. The path of
 * work that was handed on may begin where the work does, and the scope is then put before it.
 */
static void trace_back(const struct meters *meters, const struct charge *charge, uint32_t scope,
		       struct overrun *overrun)
{
	const struct tree_node *nodes = meters->paths.nodes.items;
	struct call_path *path = &overrun->path;
	uint32_t site = (uint32_t)(charge->site.leader >> 32);
	bool lacks_scope = overrun->budget->under;

	if (site && (uint32_t)charge->site.leader == charge->node.leader)
		overrun->line = call_sites_source(meters->comparison, meters->trace, site);
	for (uint32_t node = (uint32_t)charge->node.leader; node != TREE_ROOT;
	     node = nodes[node].parent) {
		const struct function *function = function_at(meters, node);
		uint32_t parent = nodes[node].parent;
		bool is_scope = overrun->budget->under && nodes[node].function == scope;
		bool is_wanted = path->count < 2 || function->is_own ||
				 (parent != TREE_ROOT && function_at(meters, parent)->is_own);

		lacks_scope &= !is_scope;
		if (path->count && !is_scope &&
		    (!is_wanted || normalize_role(function) == ROLE_TRANSPARENT))
			continue;
		if (path->count < 2)
			*(path->count ? &overrun->caller_source : &overrun->source) =
				normalize_source(meters->comparison, meters->trace, function);
		if (!call_path_prepend(path, compared_of(meters, function)))
			break;
	}
	if (lacks_scope)
		call_path_prepend(path, overrun->scope);
}

static void add_overrun(struct meters *meters, const struct budget *budget,
			const struct charge *charge, uint32_t function, uint64_t calls)
{
	uint32_t scope = budget->under
				 ? compared_of(meters, &meters->trace->functions.items[function])
				 : NO_FUNCTION;
	const uintptr_t key[] = { (uintptr_t)budget, scope };
	struct overrun *overrun = map_at(&meters->spending->overruns, key, sizeof(key));

	if (calls <= overrun->calls)
		return;
	*overrun = (struct overrun){ .budget = budget, .scope = scope, .calls = calls };
	trace_back(meters, charge, function, overrun);
}

void meters_judge(struct meters *meters, struct bill *bill, uint32_t scope, uint32_t function,
		  uint64_t calls)
{
	bill_compact(bill, meters->scratch);
	array_for_each(charge, &bill->charges) {
		const uint32_t key[] = { scope, charge->pattern };
		const number_array *alike = map_find(&meters->budgets, key, sizeof(key));
		uint64_t mean = (charge->calls + calls - 1) / calls;

		for (size_t i = 0; alike && i < alike->count; i++) {
			const struct budget *budget =
				&meters->rules->budgets.items[alike->items[i]];

			if (mean > budget->limit)
				add_overrun(meters, budget, charge, function, mean);
			else if (charge->calls > budget->limit)
				*doubts_of(meters, alike->items[i]) |= DOUBT_MEAN;
		}
	}
}
