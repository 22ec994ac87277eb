#include "utils/gate/upgrades.h"

#include "utils/gate/libraries.h"
#include "utils/gate/words.h"

static bool has_changed(const struct compared_library *library)
{
	const char *const *versions = library->versions;

	return versions[BEFORE] && versions[AFTER] &&
	       strcmp(versions[BEFORE], versions[AFTER]) != 0;
}

/* The function's library if its version has changed, or else NULL. */
static const struct compared_library *find(const struct comparison *comparison,
					   const struct compared_function *function)
{
	const struct compared_library *library = libraries_find(comparison, function);

	return library && has_changed(library) ? library : NULL;
}

bool upgrades_have(const struct comparison *comparison, const struct compared_function *function)
{
	return find(comparison, function);
}

/* One distribution may have several modules. */
static char *describe(const struct comparison *comparison, const bool *is_wanted)
{
	AUTO(intern_free) struct intern texts = { 0 };
	AUTO_FREE string_array sorted = { 0 };
	char *text = NULL;

	for (size_t i = 0; i < comparison->libraries.count; i++) {
		const struct compared_library *library = &comparison->libraries.items[i];

		if (!has_changed(library) || (is_wanted && !is_wanted[i]))
			continue;

		AUTO_FREE char *change =
			memory_format("%s from %s to %s", library->name, library->versions[BEFORE],
				      library->versions[AFTER]);

		if (intern_add_new(&texts, change, strlen(change)))
			*array_add(&sorted) = intern_string(&texts, change);
	}
	array_sort(&sorted, words_compare);
	array_for_each(change, &sorted)
		memory_replace(&text, memory_format("%s%s %s", text ? text : "",
						    text ? ", and of" : "the change of", *change));
	return text;
}

static void want(const struct comparison *comparison, bool *is_wanted, uint32_t function)
{
	const struct compared_library *library =
		find(comparison, &comparison->functions.items[function]);

	if (library)
		is_wanted[library - comparison->libraries.items] = true;
}

char *upgrades_describe(const struct comparison *comparison, uint32_t edge,
			const number_array *others)
{
	AUTO_FREE bool *is_wanted = memory_zeroed(comparison->libraries.count, sizeof(*is_wanted));
	struct call_path path = comparison_explain(comparison, edge);

	for (uint32_t i = 0; i < path.count; i++)
		want(comparison, is_wanted, path.functions[i]);
	array_for_each(other, others)
		want(comparison, is_wanted, comparison->edges.items[*other].callee);
	return describe(comparison, is_wanted);
}

char *upgrades_describe_all(const struct comparison *comparison)
{
	return describe(comparison, NULL);
}
