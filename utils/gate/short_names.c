#include "utils/gate/short_names.h"

/* A nested function stays with the one around it, and a module's body has no scope. */
size_t short_names_scope(const char *name)
{
	size_t length = strcspn(name, "<( ");
	const char *dot = memrchr(name, '.', length - (length && name[length]));

	return dot ? (size_t)(dot - name) : 0;
}

/* The endings of a name begin at the dots of its scope and at the one after. NULL after the last.
 */
static const char *longer_ending(const char *name, const char *ending)
{
	const char *dot = ending ? memrchr(name, '.', (size_t)(ending - name))
				 : name + short_names_scope(name);

	return dot == name ? NULL : dot;
}

void short_names_add(struct short_names *names, const char *name)
{
	name = intern_string(&names->listed, name);
	for (const char *ending = NULL; (ending = longer_ending(name, ending));) {
		size_t known = names->endings.count;
		const char **owner = map_at(&names->endings, ending, strlen(ending));

		*owner = names->endings.count > known ? name : NULL;
	}
}

const char *short_names_expand(const struct short_names *names, const char *caller,
			       const char *ending)
{
	AUTO_FREE char *near =
		memory_format("%.*s%s", (int)short_names_scope(caller), caller, ending);
	uint32_t index = intern_find(&names->listed, near, strlen(near));
	const char *const *owner = map_find(&names->endings, ending, strlen(ending));

	return index != INTERN_ABSENT ? names->listed.keys.items[index].bytes
	       : owner		      ? *owner
				      : NULL;
}

const char *short_names_shorten(const struct short_names *names, const char *caller,
				const char *name)
{
	for (const char *ending = NULL; (ending = longer_ending(name, ending));) {
		const char *meant = short_names_expand(names, caller, ending);

		if (meant && strcmp(meant, name) == 0)
			return ending;
	}
	return NULL;
}

void short_names_free(struct short_names *names)
{
	intern_free(&names->listed);
	map_free(&names->endings);
}
