#include "utils/page/catalogue.h"

#include "utils/base/map.h"
#include "utils/page/source.h"
#include "utils/summary/summary.h"

/* Numbers functions by their names, and those with one name in the order of their lines. */
struct matcher {
	MAP(uint32_t) uses; /* of each name, by the profile in hand */
	struct intern keys;
};

static int compare_by_place(const void *left, const void *right)
{
	const struct function *a = ((const struct stats_row *)left)->function;
	const struct function *b = ((const struct stats_row *)right)->function;

	return a->line != b->line ? ORDER(a->line, b->line) : ORDER((uintptr_t)a, (uintptr_t)b);
}

static uint32_t match(struct matcher *matcher, const struct function *function)
{
	AUTO_FREE char *name =
		memory_format("%d\n%s\n%s", function->kind, function->name, function->qualname);
	uint32_t *uses = map_at(&matcher->uses, name, strlen(name));
	uint32_t key[] = { (uint32_t)(uses - matcher->uses.items), (*uses)++ };

	return intern_add(&matcher->keys, key, sizeof(key));
}

static void add_profile(struct catalogue *catalogue, struct matcher *matcher,
			struct profile *profile)
{
	array_for_each(uses, &matcher->uses)
		*uses = 0;
	array_sort(&profile->stats.rows, compare_by_place);
	array_for_each(row, &profile->stats.rows) {
		uint32_t index = match(matcher, row->function);

		if (index == catalogue->entries.count)
			array_add(&catalogue->entries)->function = row->function;
		if (profile == catalogue->after)
			catalogue->entries.items[index].after = row;
		else
			catalogue->entries.items[index].before = row;
	}
}

static uint64_t weight_of(const struct catalogue_entry *entry)
{
	return (entry->after ? entry->after->total : 0) +
	       (entry->before ? entry->before->total : 0);
}

static int compare_by_weight(const void *left, const void *right)
{
	const struct catalogue_entry *a = left, *b = right;
	int order = ORDER(weight_of(b), weight_of(a));

	return order ? order : strcmp(a->function->name, b->function->name);
}

static void note_place(struct profile *profile, const struct stats_row *row, uint32_t place)
{
	if (row)
		profile->entries[row->function - profile->trace->functions.items] = place;
}

void catalogue_init(struct catalogue *catalogue, struct profile *after, struct profile *before)
{
	struct matcher matcher = { 0 };

	*catalogue = (struct catalogue){ .after = after, .before = before };
	add_profile(catalogue, &matcher, after);
	if (before)
		add_profile(catalogue, &matcher, before);
	array_sort(&catalogue->entries, compare_by_weight);
	for (uint32_t i = 0; i < catalogue->entries.count; i++) {
		note_place(after, catalogue->entries.items[i].after, i);
		if (before)
			note_place(before, catalogue->entries.items[i].before, i);
	}
	map_free(&matcher.uses);
	intern_free(&matcher.keys);
}

static size_t count_listed(const struct catalogue *catalogue, const struct budget *budget)
{
	size_t count = catalogue->entries.count;

	return count < budget->functions ? count : budget->functions;
}

static void set_rows(struct profile *profile, uint32_t listed)
{
	for (size_t i = 0; profile && i < profile->trace->functions.count; i++)
		profile->rows[i] = profile->entries[i] < listed ? profile->entries[i] : listed;
}

static void write_entry(struct tables *tables, const struct catalogue *catalogue,
			const struct catalogue_entry *entry, const char *kind)
{
	static const struct stats_row none;
	const struct function *function = entry->function;
	const struct stats_row *row = entry->after ? entry->after : &none;
	const struct stats_row *before = entry->before ? entry->before : &none;
	bool is_native =
		function->kind == FUNCTION_KIND_NATIVE || function->kind == FUNCTION_KIND_SAMPLED;
	const struct times *times = &catalogue->after->times;
	bool has_cpu = catalogue->after->stats.has_cpu;
	const bool are_rough[] = {
		times_call_is_rough(times, &row->counts, row->min),
		times_call_is_rough(times, &row->counts, row->median),
		times_call_is_rough(times, &row->counts, row->p99),
		times_call_is_rough(times, &row->counts, row->max),
		has_cpu && times_is_rough(times, row->cpu, row->tracer),
		has_cpu && times_is_rough(times, row->self_cpu, row->self_tracer),
	};
	struct cell rough = profile_rough_cell(catalogue->after, &row->counts, catalogue->before,
					       &before->counts);

	for (size_t i = 0; i < COUNT_OF(are_rough); i++)
		if (are_rough[i])
			rough.number |= (uint64_t)PROFILE_ROUGH_NEXT << i;

	const struct profile *after = catalogue->after;
	uint64_t idle = row->function
				? after->idle_selves[row->function - after->trace->functions.items]
				: 0;

	tables_add(tables, TEXT("name", function_shown(function)), TEXT("kind", kind),
		   NUMBER("isOwn", summary_counts_as_own(function)), NUMBER("idleSelf", idle),
		   NUMBER("inherited", row->inherited),
		   NUMBER("elapsed", after->stats.has_elapsed ? row->elapsed : row->total),
		   NUMBER("maxElapsed", after->stats.has_elapsed ? row->max_elapsed : row->max),
		   TEXT("module", function->module),
		   TEXT("signature", is_native ? function->qualname : ""),
		   TEXT("file", function->file), NUMBER("line", function->line),
		   NUMBER("calls", row->calls), NUMBER("resumes", row->resumes),
		   NUMBER("total", row->total), NUMBER("self", row->self), NUMBER("min", row->min),
		   NUMBER("median", row->median), NUMBER("p99", row->p99), NUMBER("max", row->max),
		   NUMBER("average", row->average), NUMBER("cpu", row->cpu),
		   NUMBER("selfCpu", row->self_cpu), NUMBER("callsBefore", before->calls),
		   NUMBER("totalBefore", before->total), NUMBER("selfBefore", before->self), rough);
}

static void add_row(struct stats_row *sum, const struct stats_row *row)
{
	if (!row)
		return;
	sum->calls += row->calls;
	sum->resumes += row->resumes;
	sum->total = sum->self += row->self;
	sum->tracer = sum->self_tracer += row->self_tracer;
	sum->cpu = sum->self_cpu += row->self_cpu;
}

void catalogue_write(struct tables *tables, const struct catalogue *catalogue,
		     const struct budget *budget)
{
	static const struct function others = { .name = "<other functions>",
						.module = "",
						.file = "" };
	struct stats_row after = { 0 }, before = { 0 };
	size_t listed = count_listed(catalogue, budget);

	set_rows(catalogue->after, (uint32_t)listed);
	set_rows(catalogue->before, (uint32_t)listed);
	for (size_t i = 0; i < catalogue->entries.count; i++) {
		const struct catalogue_entry *entry = &catalogue->entries.items[i];

		if (i < listed) {
			write_entry(tables, catalogue, entry,
				    function_kind_name(entry->function->kind));
		} else {
			add_row(&after, entry->after);
			add_row(&before, entry->before);
		}
	}
	write_entry(tables, catalogue, &(struct catalogue_entry){ &others, &after, &before },
		    "other");
	tables_end(tables, "functions");
}

struct source_counts catalogue_write_sources(struct tables *tables,
					     const struct catalogue *catalogue,
					     const struct budget *budget)
{
	size_t listed = count_listed(catalogue, budget), bytes = 0, i = 0;
	AUTO(sources_free) struct sources sources = { 0 };

	for (; i < listed && bytes < budget->source_bytes; i++) {
		const struct catalogue_entry *entry = &catalogue->entries.items[i];
		const struct profile *profile = entry->after ? catalogue->after : catalogue->before;
		struct excerpt excerpt = sources_find(&sources, profile->trace, entry->function);

		if (!excerpt.text)
			continue;
		tables_add(tables, NUMBER("function", i), LINES("text", excerpt.text),
			   NUMBER("isCut", excerpt.is_cut), NUMBER("isNewer", excerpt.is_newer));
		bytes += strlen(excerpt.text);
		free(excerpt.text);
	}

	struct source_counts counts = { i, tables->rows };

	tables_end(tables, "sources");
	return counts;
}
