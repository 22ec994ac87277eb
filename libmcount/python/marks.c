#include "libmcount/python/marks.h"

#include <stdlib.h>

#include "libmcount/runtime.h"
#include "utils/format/name.h"
#include "utils/format/pattern.h"

static struct pattern *patterns;
static size_t pattern_count;

void marks_setup(void)
{
	if (!patterns)
		patterns = patterns_from_control(runtime.control, &pattern_count);
}

unsigned marks_of(const char *module, const char *qualname, const char *file)
{
	char *name = pattern_count ? name_compose(module, qualname, file) : NULL;
	unsigned marks = name ? patterns_mark(patterns, pattern_count, name) : 0;

	if (name_is_import(module))
		marks |= SELECT_IMPORT | patterns_mark(patterns, pattern_count, NAME_IMPORT);
	free(name);
	return marks;
}
