#include "utils/gate/libraries.h"

#define MODULE_BODY "<module:"

uint32_t libraries_note(struct comparison *comparison, enum side side, const char *module,
			const char *name, const char *version)
{
	uint32_t index = intern_add(&comparison->libraries.keys, module, strlen(module));
	struct compared_library *library = map_item(&comparison->libraries, index);

	library->module = comparison->libraries.keys.keys.items[index].bytes;
	library->name = intern_string(&comparison->strings, name);
	library->versions[side] = intern_string(&comparison->strings, version);
	return index;
}

const struct compared_library *libraries_find(const struct comparison *comparison,
					      const struct compared_function *function)
{
	const char *name = function->name;
	const struct compared_library *found = NULL;

	if (strncmp(name, MODULE_BODY, strlen(MODULE_BODY)) == 0)
		name += strlen(MODULE_BODY);
	for (const char *end = name; function->is_library && (end = strpbrk(end, ".>")); end++) {
		const struct compared_library *library =
			map_find(&comparison->libraries, name, (size_t)(end - name));

		found = library ? library : found;
	}
	return found;
}
