#include "utils/worktree/origins.h"

#include <fnmatch.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/name.h"
#include "utils/worktree/carry.h"

#define NATIVE_SOURCES "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|pyx|pxd|pxi|rs|go|zig|f|f90|cu|s|S)"
#define WORKING_TREE "the working tree"

/* A file that a trace has functions of. */
struct origin {
	const struct function *function; /* the first */
	char *path;			 /* with no links */
};

typedef MAP(struct origin) origin_map;

static struct origin *origin_of(origin_map *origins, const struct function *function)
{
	struct origin *origin = map_at(origins, function->file, strlen(function->file));

	if (!origin->function) {
		char *real = *function->file == '/' ? realpath(function->file, NULL) : NULL;

		*origin = (struct origin){ function, real ? real : memory_string(function->file) };
	}
	return origin;
}

static origin_map origin_map_of(const struct trace *trace)
{
	origin_map origins = { 0 };

	array_for_each(function, &trace->functions)
		if (!function->is_stdlib)
			origin_of(&origins, function);
	return origins;
}

static void origin_map_free(origin_map *origins)
{
	array_for_each(origin, origins)
		free(origin->path);
	map_free(origins);
}

/* Whether the file is in the top and is no library's. */
static bool is_projects(const struct worktree *worktree, const char *path, const char *top)
{
	const char *rest = path_below(path, top);

	return rest && !strstr(rest, "/site-packages/") && !carry_environment(worktree, rest);
}

/* The end of the path that the module's name gives, such as shop/cart.py; or NULL. */
static const char *module_path(const struct function *function)
{
	if (function->kind != FUNCTION_KIND_PYTHON ||
	    strcmp(function->module, NAME_MAIN_MODULE) == 0)
		return NULL;

	bool is_package = strcmp(path_base(function->file), "__init__.py") == 0;
	AUTO_FREE char *ending = memory_format("/%s", function->module);

	for (char *dot = ending; (dot = strchr(dot, '.'));)
		*dot = '/';
	memory_replace(&ending, memory_format("%s%s.py", ending, is_package ? "/__init__" : ""));

	size_t length = strlen(function->file), wanted = strlen(ending);

	return length >= wanted && strcmp(function->file + length - wanted, ending) == 0
		       ? function->file + length - wanted + 1
		       : NULL;
}

/* The changed file that would be imported under the same name, or NULL. */
static const char *find_original(const struct worktree *worktree, const struct function *function)
{
	const char *module = module_path(function);

	for (size_t i = 0; module && i < worktree->changed.count; i++) {
		const char *path = worktree->changed.items[i];
		int root = (int)strlen(path) - (int)strlen(module);

		if (root < 0 || strcmp(path + root, module) != 0 || (root && path[root - 1] != '/'))
			continue;

		/* In another package, it is a vendored copy or a namesake. */
		AUTO_FREE char *marker =
			memory_format("%s/%.*s__init__.py", worktree->checkout, root, path);

		if (!root || access(marker, F_OK) != 0)
			return path;
	}
	return NULL;
}

/* Otherwise both sides may run the same copy, and pass whatever has changed. */
static bool is_no_copy(const struct worktree *worktree, const struct origin *origin,
		       const char *side, struct error *error)
{
	const char *original = find_original(worktree, origin->function);

	return !original || error_set(error,
				      "cannot judge: %s ran %s in place of its own %s; install the "
				      "project with pip install -e",
				      side, origin->path, original);
}

const char *origins_changed_native_source(const struct worktree *worktree)
{
	array_for_each(path, &worktree->changed)
		if (fnmatch(NATIVE_SOURCES, *path, FNM_EXTMATCH) == 0)
			return *path;
	return NULL;
}

static bool check_old(const struct worktree *worktree, const struct origin *origin,
		      struct origins *used, struct error *error)
{
	const char *own = path_below(origin->path, worktree->top);
	bool is_python = origin->function->kind == FUNCTION_KIND_PYTHON;

	if (is_projects(worktree, origin->path, worktree->checkout))
		return error_set(error,
				 "cannot judge: %s ran %s from %s, which is " WORKING_TREE "'s; %s",
				 worktree->label, origin->function->name, origin->path,
				 is_python ? "does that commit have the file elsewhere, or does "
					     "the command use python -I or set PYTHONPATH?"
					   : "make the build a part of the command");
	if (!is_projects(worktree, origin->path, worktree->top))
		return is_no_copy(worktree, origin, worktree->label, error);
	if (!carry_is_intact(worktree, own)) {
		used->has_own_binary |= !is_python;
		return true;
	}
	intern_string(&used->carried, own);

	const char *source = is_python ? NULL : origins_changed_native_source(worktree);

	return !source ||
	       error_set(error,
			 "cannot judge: %s ran " WORKING_TREE
			 "'s build of %s, but %s has changed; make the build a part of the command",
			 worktree->label, own, source);
}

bool origins_check_old(const struct worktree *worktree, struct trace *trace, struct origins *used,
		       struct error *error)
{
	AUTO(origin_map_free) origin_map origins = origin_map_of(trace);

	array_for_each(origin, &origins)
		if (!check_old(worktree, origin, used, error))
			return false;
	array_for_each(function, &trace->functions)
		if (function->is_own &&
		    path_below(origin_of(&origins, function)->path, worktree->checkout))
			function->is_own = false;
	return true;
}

bool origins_check_new(const struct worktree *worktree, const struct trace *trace,
		       struct error *error)
{
	AUTO(origin_map_free) origin_map origins = origin_map_of(trace);

	array_for_each(origin, &origins) {
		if (path_below(origin->path, worktree->top))
			return error_set(error,
					 "cannot judge: " WORKING_TREE
					 " ran %s of %s; if the command has installed that, "
					 "install the project again",
					 path_below(origin->path, worktree->top), worktree->label);
		if (!is_projects(worktree, origin->path, worktree->checkout) &&
		    !is_no_copy(worktree, origin, WORKING_TREE, error))
			return false;
	}
	return true;
}
