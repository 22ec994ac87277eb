#include "utils/gate/normalize.h"

#include <ctype.h>
#include <fnmatch.h>

#include "utils/base/file.h"
#include "utils/format/name.h"

struct role_row {
	const char *name;
	enum role role;
};

/* By the last part of a name, in any class or module. */
static const struct role_row by_ending[] = {
	/* From Python 3.12, comprehensions have no frame. */
	{ "<listcomp>", ROLE_TRANSPARENT },
	{ "<setcomp>", ROLE_TRANSPARENT },
	{ "<dictcomp>", ROLE_TRANSPARENT },

	{ "__del__", ROLE_COLLECTION },
	/*
	 * An abstract class asks its subclasses in the order of a set, and caches the answers by
	 * weak reference. So how often these run depends on addresses and on the garbage collector.
	 */
	{ "__subclasshook__", ROLE_UNSTEADY },
	{ "__subclasscheck__", ROLE_UNSTEADY },

	{ "__hash__", ROLE_COMPARISON },
	{ "__eq__", ROLE_COMPARISON },
	{ "__ne__", ROLE_COMPARISON },
	{ "__lt__", ROLE_COMPARISON },
	{ "__le__", ROLE_COMPARISON },
	{ "__gt__", ROLE_COMPARISON },
	{ "__ge__", ROLE_COMPARISON },
	{ "__cmp__", ROLE_COMPARISON },
};

static const struct role_row by_name[] = {
	/* Defining a function is not a call, so defining a class does not count as one either. */
	{ "__build_class__", ROLE_TRANSPARENT },
	{ "__import__", ROLE_UNSTEADY },

	/* A spawned worker runs the main script again, and a pool spawns as many as it needs. */
	{ "multiprocessing.spawn._fixup_main_from_name", ROLE_UNSTEADY },
	{ "multiprocessing.spawn._fixup_main_from_path", ROLE_UNSTEADY },

	/* The standard library's callbacks for weak references */
	{ "_abc._destroy", ROLE_COLLECTION },
	{ "_destroy", ROLE_COLLECTION },
	{ "_weakrefset.WeakSet.__init__.<locals>._remove", ROLE_COLLECTION },
	{ "concurrent.futures.process._ExecutorManagerThread.__init__.<locals>.weakref_cb",
	  ROLE_COLLECTION },
	{ "concurrent.futures.thread.ThreadPoolExecutor._adjust_thread_count.<locals>.weakref_cb",
	  ROLE_COLLECTION },
	{ "logging._removeHandlerRef", ROLE_COLLECTION },
	{ "multiprocessing.util.Finalize.__call__", ROLE_COLLECTION },
	{ "weakref.WeakKeyDictionary.__init__.<locals>.remove", ROLE_COLLECTION },
	{ "weakref.WeakMethod.__new__.<locals>.cb", ROLE_COLLECTION },
	{ "weakref.WeakValueDictionary.__init__.<locals>.remove", ROLE_COLLECTION },
	{ "weakref.finalize.__call__", ROLE_COLLECTION },
	{ "weakref.finalize._exitfunc", ROLE_COLLECTION },

	{ "asyncio.events.Handle._run", ROLE_DISPATCHER },
	{ "concurrent.futures._base.Future._invoke_callbacks", ROLE_DISPATCHER },
	{ "concurrent.futures._base.Future.add_done_callback", ROLE_DISPATCHER },
	{ "multiprocessing.forkserver.main", ROLE_DISPATCHER },
	{ "multiprocessing.process.BaseProcess._bootstrap", ROLE_DISPATCHER },
	{ "multiprocessing.resource_tracker.main", ROLE_DISPATCHER },
	{ "multiprocessing.spawn.spawn_main", ROLE_DISPATCHER },

	/* A pool starts a thread, and so calls its initializer, only if none is idle. */
	{ "concurrent.futures.thread._worker", ROLE_REPEATER },
	{ "concurrent.futures.thread.WorkerContext.initialize", ROLE_REPEATER },
	{ "multiprocessing.synchronize.Condition.wait_for", ROLE_REPEATER },
	{ "threading.Condition.wait_for", ROLE_REPEATER },
};

static enum role find_role(const struct role_row *rows, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(rows[i].name, name) == 0)
			return rows[i].role;
	return ROLE_ORDINARY;
}

enum role normalize_role(const struct function *function)
{
	/* Older baselines know a generated method by its former name, so the role goes by that. */
	const char *name = function->former ? function->former : function->name;
	const char *dot = strrchr(name, '.');
	bool is_top_level = name_is_top_level(function->qualname);

	if (function->kind == FUNCTION_KIND_REGION)
		return ROLE_TRANSPARENT;
	if (function->kind == FUNCTION_KIND_GC)
		return ROLE_COLLECTION;
	if (function->kind == FUNCTION_KIND_AWAIT)
		return ROLE_TRANSPARENT;
	if (function->is_import || strcmp(function->name, NAME_IMPORT) == 0)
		return ROLE_UNSTEADY;
	if (function->kind == FUNCTION_KIND_NATIVE)
		return ROLE_ORDINARY;

	/* This module body is not an import: a worker of pytest-xdist runs its tests in it. */
	if (is_top_level && strcmp(function->module, "__channelexec__") == 0)
		return ROLE_TRANSPARENT;
	if (is_top_level && function->file[0] == '<')
		return ROLE_STRING;
	if (is_top_level)
		return strcmp(function->module, NAME_MAIN_MODULE) == 0 ? ROLE_MAIN : ROLE_MODULE;

	enum role role = find_role(by_ending, COUNT_OF(by_ending), dot ? dot + 1 : name);

	return role || function->is_own ? role
					: find_role(by_name, COUNT_OF(by_name), function->name);
}

static const char *within_project(const struct trace *trace, const char *path)
{
	if (!path_is_inside(path, trace->project))
		return path;
	path += strlen(trace->project);
	return path + (*path == '/');
}

/* Drops what changes with every build: an offset, a library's version and a clone's number. */
static char *native_name(const char *name)
{
	static const char *const clones[] = { ".isra.", ".constprop.", ".part.",
					      ".llvm.", ".lto_priv.",  " [clone " };
	size_t length = strlen(name);

	if (strstr(name, "+0x"))
		return memory_format("%.*s+?", (int)strcspn(name, ".+"), name);
	for (size_t i = 0; i < COUNT_OF(clones); i++) {
		const char *suffix = strstr(name, clones[i]);

		if (suffix && (size_t)(suffix - name) < length)
			length = (size_t)(suffix - name);
	}
	return memory_check(strndup(name, length));
}

/* Shortens a path in a name. Code without __name__, and some modules, are named after a file. */
static char *python_name(const struct trace *trace, const char *name)
{
	int prefix = fnmatch("<@(module|string):*", name, FNM_EXTMATCH) == 0
			     ? (int)strcspn(name, ":") + 1
			     : 0;
	const char *rest = within_project(trace, name + prefix);

	return memory_format("%.*s%s", prefix, name, *rest == '/' ? path_base(rest) : rest);
}

/* A library that compiles functions from strings tends to number them in the order of first use. */
static void drop_serial_number(char *name, const struct function *function)
{
	size_t length = strlen(name);

	if (function->kind != FUNCTION_KIND_PYTHON || function->is_own ||
	    function->file[0] != '<' || fnmatch("<frozen *", function->file, 0) == 0)
		return;
	while (length && isdigit((unsigned char)name[length - 1]))
		length--;
	if (length && name[length - 1] == '_' && name[length])
		memcpy(name + length, "N", sizeof("N"));
}

struct source normalize_source(struct comparison *comparison, const struct trace *trace,
			       const struct function *function)
{
	if (!function->line)
		return (struct source){ 0 };
	return (struct source){
		intern_string(&comparison->strings, within_project(trace, function->file)),
		function->line,
	};
}

/* `spelling` is the function's name or its former name. Malloc'd. */
static char *normalize_name(const struct trace *trace, const struct function *function,
			    const char *spelling)
{
	char *name = function->kind == FUNCTION_KIND_NATIVE   ? native_name(spelling)
		     : function->kind == FUNCTION_KIND_PYTHON ? python_name(trace, spelling)
							      : memory_string(spelling);

	drop_serial_number(name, function);
	return name;
}

static bool side_has(const struct comparison *comparison, enum side side, const char *name)
{
	uint32_t index = intern_find(&comparison->names, name, strlen(name));

	return index != INTERN_ABSENT && (comparison->functions.items[index].is_seen[side] ||
					  comparison->functions.items[index].times[side].count);
}

uint32_t normalize_function(struct comparison *comparison, enum side side,
			    const struct trace *trace, const struct function *function)
{
	enum side other = side == BEFORE ? AFTER : BEFORE;
	AUTO_FREE char *name = normalize_name(trace, function, function->name);
	AUTO_FREE char *former =
		function->former ? normalize_name(trace, function, function->former) : NULL;
	bool is_unknown = !comparison->sides[other].corrects_names ||
			  (comparison->sides[other].lacks & function->addition);
	bool goes_by_former = former && is_unknown && side_has(comparison, other, former);
	size_t known = comparison->functions.count;
	uint32_t index = comparison_function(comparison, goes_by_former ? former : name);
	struct compared_function *compared = &comparison->functions.items[index];

	/* Functions that share a former name count as one, so a rule for one would apply to all. */
	if (goes_by_former && function->shares_former)
		*array_add(&comparison->folded) =
			(struct folded_name){ intern_string(&comparison->strings, name),
					      compared->name };
	else if (former)
		compared->alias.other =
			intern_string(&comparison->strings, goes_by_former ? name : former);
	if (function->public_name && !(goes_by_former && function->shares_former))
		compared->alias.public_name =
			intern_string(&comparison->strings, function->public_name);
	compared->is_library = !function->is_own && (index == known || compared->is_library);
	compared->is_standard = function->is_stdlib;
	compared->is_builtin = function->kind == FUNCTION_KIND_BUILTIN;
	compared->is_language = strcmp(function->module, NAME_BUILTINS_MODULE) == 0;

	/*
	 * The former name of code from a string is that of its module's body. The body has a real
	 * file and line, so those are kept.
	 */
	if (!goes_by_former || !compared->source.file)
		compared->source = normalize_source(comparison, trace, function);
	return index;
}
