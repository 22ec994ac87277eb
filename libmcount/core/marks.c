#include "libmcount/core/marks.h"

#include <stdlib.h>

#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "utils/format/name.h"
#include "utils/format/pattern.h"

struct compiled {
	struct pattern *patterns;
	size_t count;
	uint32_t process; /* the first_serial of the process that compiled them */
};

/*
 * A regular expression contains a lock, which a forked child may inherit held, so each process
 * compiles its own. Compiling allocates, and a forking thread holds the allocator's locks, so this
 * must not hold the process lock. If threads race, the last one's result is kept.
 */
static const struct compiled *compile(void)
{
	static _Atomic(struct compiled *) latest;
	static const struct compiled none;
	struct compiled *compiled = latest;

	if (compiled && (!runtime.control->regex || compiled->process == process.first_serial))
		return compiled;
	compiled = malloc(sizeof(*compiled));
	if (!compiled)
		return &none;
	compiled->patterns = patterns_from_control(runtime.control, &compiled->count);
	compiled->process = process.first_serial;
	latest = compiled;
	return compiled;
}

unsigned marks_of(const char *module, const char *qualname, const char *file)
{
	const struct compiled *compiled = compile();
	char *name = compiled->count ? name_compose(module, qualname, file) : NULL;
	unsigned marks = name ? patterns_mark(compiled->patterns, compiled->count, name) : 0;

	if (name_is_import(module))
		marks |= SELECT_IMPORT |
			 patterns_mark(compiled->patterns, compiled->count, NAME_IMPORT);
	free(name);
	return marks;
}
