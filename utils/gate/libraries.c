#include "utils/gate/libraries.h"

#include <ctype.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "utils/base/file.h"
#include "utils/gate/installed.h"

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

struct collector {
	struct comparison *comparison;
	enum side side;
	uint64_t began;	     /* what was installed before this is what ran; 0 on another machine */
	struct intern noted; /* modules */
};

/* The last Python's start counts, since the command may install before it runs, as tox does. */
static uint64_t find_beginning(const struct trace *trace)
{
	struct utsname host;
	uint64_t start = trace->recording->start;

	if (uname(&host) != 0 || strcmp(host.nodename, trace->host) != 0)
		return 0;
	array_for_each(process, &trace->processes)
		if (process->python && !trace->is_in_process &&
		    process->recording == trace->recording)
			start = MAX(start, process->start);
	return recording_realtime(trace->recording, start);
}

/* A run that has called two versions of a library has none. */
static const char *note(struct collector *collector, const char *module, const char *name,
			const char *version)
{
	struct comparison *comparison = collector->comparison;
	struct compared_library *library = map_find(&comparison->libraries, module, strlen(module));

	if (intern_add_new(&collector->noted, module, strlen(module)) || !library) {
		uint32_t index = libraries_note(comparison, collector->side, module, name, version);

		return comparison->libraries.items[index].module;
	}
	if (library->versions[collector->side] &&
	    strcmp(library->versions[collector->side], version) != 0)
		library->versions[collector->side] = NULL;
	return library->module;
}

/* From a name such as libz.so.1.3.1 or libpq-5.16.so. */
static const char *note_native(struct collector *collector, const char *file)
{
	const char *suffix = strstr(file, ".so"),
		   *dash = suffix ? memrchr(file, '-', (size_t)(suffix - file)) : NULL;
	bool is_after = suffix && suffix[3] == '.' && isdigit((unsigned char)suffix[4]);

	if (!is_after && !(dash && isdigit((unsigned char)dash[1]) &&
			   dash + 1 + strspn(dash + 1, "0123456789.") > suffix))
		return NULL;

	AUTO_FREE char *name =
		memory_check(strndup(file, (size_t)((is_after ? suffix : dash) - file)));
	AUTO_FREE char *module = memory_format("%s.so", name);
	AUTO_FREE char *version =
		is_after ? memory_string(suffix + 4)
			 : memory_check(strndup(dash + 1, (size_t)(suffix - dash - 1)));

	return note(collector, module, name, version);
}

/* Returns the library's module, or NULL. */
static const char *note_function(struct collector *collector, const struct function *function)
{
	const struct installed *installed =
		collector->began && *function->file == '/' ? installed_find(function->file) : NULL;

	if (installed)
		return installed->since <= collector->began
			       ? note(collector, installed->module, installed->name,
				      installed->version)
			       : NULL;
	if (function_kind_is_interpreted(function->kind))
		return NULL;
	return note_native(collector, function->kind == FUNCTION_KIND_NATIVE
					      ? function->module
					      : path_base(function->file));
}

void libraries_collect(struct comparison *comparison, enum side side, const struct trace *trace,
		       const struct tree *tree)
{
	struct collector collector = { comparison, side, .began = find_beginning(trace) };
	AUTO_FREE bool *is_done = memory_zeroed(trace->functions.count, sizeof(bool));

	installed_refresh();
	for (size_t i = TREE_ROOT + 1; i < comparison->counted_nodes.count; i++) {
		const struct counted_node *node = &comparison->counted_nodes.items[i];
		uint32_t index = tree->nodes.items[i].function;
		const struct function *function = &trace->functions.items[index];
		uint32_t edge = node->direct != NO_EDGE ? node->direct : node->other;

		if (edge == NO_EDGE || comparison->edges.items[edge].kind == EDGE_INSIDE ||
		    is_done[index] || function->is_own || function->is_stdlib)
			continue;
		is_done[index] = true;
		comparison->functions.items[comparison->edges.items[edge].callee].library =
			note_function(&collector, function);
	}
	intern_free(&collector.noted);
}

const struct compared_library *libraries_find(const struct comparison *comparison,
					      const struct compared_function *function)
{
	const char *name = function->name;
	const struct compared_library *found = NULL;

	if (function->library)
		return map_find(&comparison->libraries, function->library,
				strlen(function->library));
	if (strncmp(name, MODULE_BODY, strlen(MODULE_BODY)) == 0)
		name += strlen(MODULE_BODY);
	for (const char *end = name; function->is_library && (end = strpbrk(end, ".>")); end++) {
		const struct compared_library *library =
			map_find(&comparison->libraries, name, (size_t)(end - name));

		found = library ? library : found;
	}
	return found;
}
