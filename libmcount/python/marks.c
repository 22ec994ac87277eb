#include "libmcount/python/marks.h"

#include <stdlib.h>

#include "libmcount/process.h"
#include "libmcount/runtime.h"
#include "utils/format/name.h"
#include "utils/format/pattern.h"

static struct pattern *patterns;
static size_t pattern_count;

static void compile(void)
{
	static _Atomic bool is_compiled;

	if (is_compiled)
		return;
	process_lock();
	if (!is_compiled)
		patterns = patterns_from_control(runtime.control, &pattern_count);
	is_compiled = true;
	process_unlock();
}

unsigned marks_of(const char *module, const char *qualname, const char *file)
{
	compile();

	char *name = pattern_count ? name_compose(module, qualname, file) : NULL;
	unsigned marks = name ? patterns_mark(patterns, pattern_count, name) : 0;

	if (name_is_import(module))
		marks |= SELECT_IMPORT | patterns_mark(patterns, pattern_count, NAME_IMPORT);
	free(name);
	return marks;
}
