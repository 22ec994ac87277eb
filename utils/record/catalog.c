#include "utils/record/catalog.h"

#include "utils/base/file.h"
#include "utils/format/log_file.h"
#include "utils/format/name.h"
#include "utils/format/role.h"

static const char *keep(struct catalog *catalog, const char *text)
{
	return intern_string(&catalog->strings, text ? text : "");
}

/* `former` is its former name, or NULL. Returns 1 + its index. */
static uint32_t add(struct catalog *catalog, struct catalog_function function, const char *former)
{
	function.name = keep(catalog, function.name);
	function.module = keep(catalog, function.module);
	function.file = keep(catalog, function.file);

	const uintptr_t key[] = { (uintptr_t)function.name, (uintptr_t)function.file, function.line,
				  function.kind, function.awaits };
	uint32_t index = intern_add(&catalog->functions.keys, key, sizeof(key));

	if (index < catalog->functions.count)
		return index + 1;
	function.cost = (uint8_t)cost_of_function(function.kind, function.awaits);
	if (*function.name) {
		function.roles = (uint16_t)role_find(function.kind, function.module, function.name,
						     function.awaits);
		function.marks = patterns_mark_either(catalog->patterns, catalog->pattern_count,
						      function.name, former);
	}
	*array_add(&catalog->functions) = function;
	return index + 1;
}

static uint32_t add_unknown(struct catalog *catalog)
{
	return add(catalog, (struct catalog_function){ .kind = FUNCTION_KIND_NATIVE }, NULL);
}

static uint32_t add_named(struct catalog *catalog, const struct log_record *record)
{
	const struct log_string *strings = record->strings;
	struct catalog_function function = {
		.kind = (enum function_kind)record->numbers[FUNCTION_KIND],
		.awaits = (uint8_t)record->numbers[FUNCTION_AWAITS],
	};

	if (!catalog->pattern_count)
		return add(catalog, function, NULL);
	function.module = strings[FUNCTION_MODULE].text;
	function.file = strings[FUNCTION_FILE].text;
	function.line = (uint32_t)record->numbers[FUNCTION_LINE];

	AUTO_FREE char *name =
		memory_check(name_compose(record->numbers[FUNCTION_BARE] ? "" : function.module,
					  strings[FUNCTION_QUALNAME].text, function.file));
	AUTO_FREE char *former =
		strings[FUNCTION_FORMER_QUALNAME].length
			? name_compose(strings[FUNCTION_FORMER_MODULE].text,
				       strings[FUNCTION_FORMER_QUALNAME].text, function.file)
			: NULL;

	function.name = name;

	uint32_t found = add(catalog, function, former);

	if (strings[FUNCTION_PUBLIC_NAME].length)
		catalog->functions.items[found - 1].marks |=
			patterns_mark(catalog->patterns, catalog->pattern_count,
				      strings[FUNCTION_PUBLIC_NAME].text);
	return found;
}

static uint32_t add_native(struct catalog *catalog, const struct log_record *record)
{
	struct log_record symbol;
	const char *library = naming_library(catalog->naming, record);

	naming_resolve(catalog->naming, record, &symbol);

	const struct log_string *strings = symbol.strings;

	return add(
		catalog,
		(struct catalog_function){
			.kind = FUNCTION_KIND_NATIVE,
			.name = strings[SYMBOL_NAME].text,
			.module = path_base(library),
			.file = strings[SYMBOL_FILE].length ? strings[SYMBOL_FILE].text : library,
			.line = (uint32_t)symbol.numbers[SYMBOL_LINE],
		},
		strings[SYMBOL_FORMER_NAME].length ? strings[SYMBOL_FORMER_NAME].text : NULL);
}

/* Processes are read from child to ancestor, so a site may come before the function it calls. */
struct site {
	uint32_t id;
	uint32_t callee;
};

typedef ARRAY(struct site) site_array;

static void read_log(struct catalog *catalog, uint32_t process, site_array *sites)
{
	size_t *offset = array_at(&catalog->log_offsets, process), known = *offset;
	AUTO(log_file_close) struct log_file file = { 0 };
	bool is_pinned = false;

	if (!log_file_open_news(&file, catalog->run_folder, process, known))
		return;
	for (struct log_record record; log_file_next(&file, &record);
	     *offset = known + file.offset) {
		uint64_t id = record.numbers[FUNCTION_ID];
		uint32_t found = 0;

		if (record.type == LOG_PROCESS && record.numbers[PROCESS_FORKED_FROM] < process)
			*array_at(&catalog->parents, process) =
				(uint32_t)record.numbers[PROCESS_FORKED_FROM];
		if (id > catalog->control->functions)
			continue;
		if (record.type == LOG_FUNCTION) {
			found = add_named(catalog, &record);
		} else if (record.type == LOG_SITE && record.numbers[SITE_CALLEE] < id) {
			*array_add(sites) = (struct site){ (uint32_t)id,
							   (uint32_t)record.numbers[SITE_CALLEE] };
		} else if (record.type == LOG_NATIVE && catalog->pattern_count &&
			   record.numbers[NATIVE_USE] == NATIVE_AS_FUNCTION) {
			is_pinned = is_pinned ||
				    naming_pin(catalog->naming, catalog->run_folder, process);
			found = add_native(catalog, &record);
		} else if (record.type == LOG_NATIVE) {
			found = add_unknown(catalog);
		}
		if (found)
			*array_at(&catalog->of_id, id) = found;
	}
}

static bool knows(struct catalog *catalog, uint32_t id, const site_array *sites)
{
	array_for_each(site, sites)
		if (!*array_at(&catalog->of_id, site->callee))
			return false;
	array_for_each(site, sites) {
		uint32_t callee = catalog->of_id.items[site->callee];

		*array_at(&catalog->of_id, site->id) = callee;
	}
	return *array_at(&catalog->of_id, id);
}

uint32_t catalog_find_slowly(struct catalog *catalog, uint32_t process, uint32_t id)
{
	AUTO_FREE site_array sites = { 0 };
	uint32_t unknown = add_unknown(catalog);

	if (id > catalog->control->functions || process > catalog->control->processes)
		return unknown - 1;

	/* A function that a child has inherited is in an ancestor's log. */
	for (; !knows(catalog, id, &sites) && process;
	     process = *array_at(&catalog->parents, process))
		read_log(catalog, process, &sites);
	if (!*array_at(&catalog->of_id, id))
		catalog->of_id.items[id] = unknown;
	return catalog->of_id.items[id] - 1;
}

void catalog_catch_up(struct catalog *catalog, uint32_t process)
{
	AUTO_FREE site_array sites = { 0 };

	if (process > catalog->control->processes)
		return;
	for (; process; process = *array_at(&catalog->parents, process))
		read_log(catalog, process, &sites);
	knows(catalog, 0, &sites);
}

void catalog_free(struct catalog *catalog)
{
	map_free(&catalog->functions);
	intern_free(&catalog->strings);
	free(catalog->of_id.items);
	free(catalog->log_offsets.items);
	free(catalog->parents.items);
}
