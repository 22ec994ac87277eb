#include "utils/analysis/packages.h"

#include <limits.h>

#include "utils/base/file.h"
#include "utils/format/name.h"

static void add_place(struct packages *packages, const char *place, size_t place_size,
		      const char *name, size_t name_size)
{
	char **kept = map_at(&packages->names, place, place_size);

	if (!*kept)
		*kept = memory_check(strndup(name, name_size));
}

static const char *find_place(const struct packages *packages, const char *place, size_t size)
{
	char **name = map_find(&packages->names, place, size);

	return name ? *name : NULL;
}

/* A module's file tells which package its folder is. Code that exec() ran has some other file. */
static void add_folder(struct packages *packages, const struct function *function)
{
	const char *file = function->file, *base = path_base(file), *module = function->module;
	const char *dot = strrchr(module, '.');
	size_t stem = strcspn(base, ".");

	if (*file != '/' || !*module)
		return;
	if (strncmp(base, "__init__.", stem + 1) == 0)
		add_place(packages, file, (size_t)(base - file), module, strlen(module));
	else if (dot && strlen(dot + 1) == stem && memcmp(dot + 1, base, stem) == 0)
		add_place(packages, file, (size_t)(base - file), module, (size_t)(dot - module));
}

void packages_init(struct packages *packages, const struct trace *trace)
{
	*packages = (struct packages){ .trace = trace };
	array_for_each(function, &trace->functions) {
		const char *dot = strrchr(function->module, '.');

		if (function->kind == FUNCTION_KIND_PYTHON)
			add_folder(packages, function);
		else if (function->kind == FUNCTION_KIND_BUILTIN && dot)
			add_place(packages, dot + 1, strlen(dot + 1), function->module,
				  strlen(function->module));
	}
}

void packages_free(struct packages *packages)
{
	array_for_each(name, &packages->names)
		free(*name);
	map_free(&packages->names);
}

static bool ends_with(const char *text, size_t size, const char *end)
{
	return size >= strlen(end) && memcmp(text + size - strlen(end), end, strlen(end)) == 0;
}

/* The name that a file would be imported by, malloc'd, or NULL if it is in no package. */
static char *name_of_path(const struct packages *packages, const char *path)
{
	const char *base = path_base(path);

	for (size_t size = (size_t)(base - path); size && size < PATH_MAX; size--) {
		if (path[size - 1] != '/')
			continue;

		const char *package = find_place(packages, path, size);

		if (!package && !ends_with(path, size, "/site-packages/") &&
		    !ends_with(path, size, "/dist-packages/"))
			continue;

		char *name = memory_format("%s%s%.*s", package ? package : "", package ? "." : "",
					   (int)(base + strcspn(base, ".") - (path + size)),
					   path + size);

		for (char *slash = name; (slash = strchr(slash, '/'));)
			*slash = '.';
		return name;
	}
	return NULL;
}

/* With DWARF a function's file is its source, and only patching tells where its binary was. */
static char *name_of_binary(const struct packages *packages, const struct function *function)
{
	if (strcmp(path_base(function->file), function->module) == 0)
		return name_of_path(packages, function->file);
	array_for_each(patching, &packages->trace->patchings) {
		char *name = strcmp(path_base(patching->path), function->module) == 0
				     ? name_of_path(packages, patching->path)
				     : NULL;

		if (name)
			return name;
	}

	const char *module = find_place(packages, function->module, strcspn(function->module, "."));

	return module ? memory_string(module) : name_of_path(packages, function->file);
}

static bool starts_with(const char *name, const char *start, const char *separators)
{
	size_t size = strlen(start);

	return name && strncmp(name, start, size) == 0 && strchr(separators, name[size]);
}

/* Frees the name. */
static bool is_inside(char *name, const char *package)
{
	bool found = starts_with(name, package, ".");

	free(name);
	return found;
}

/* The whole name of a module that does not know its own package. Malloc'd, or NULL. */
static char *name_of_module(const struct packages *packages, const struct function *function)
{
	if (function->kind == FUNCTION_KIND_NATIVE)
		return name_of_binary(packages, function);
	if (strcmp(function->module, NAME_MAIN_MODULE) == 0 ||
	    (function->kind == FUNCTION_KIND_BUILTIN &&
	     starts_with(path_base(function->file), function->module, ".")))
		return name_of_path(packages, function->file);
	return NULL;
}

size_t packages_match(const struct packages *packages, const struct function *function,
		      const char *package)
{
	bool is_native = function->kind == FUNCTION_KIND_NATIVE;

	if (function->kind == FUNCTION_KIND_REGION || function->kind == FUNCTION_KIND_GC ||
	    function->kind == FUNCTION_KIND_AWAIT)
		return 0;
	if (function->kind == FUNCTION_KIND_R)
		return strcmp(*function->module ? function->module : NAME_MAIN_MODULE, package) == 0
			       ? strlen(package)
			       : 0;
	if (starts_with(function->public_name, package, ".") ||
	    (function->package != function->module && function->package &&
	     strcmp(function->package, package) == 0) ||
	    is_inside(name_of_module(packages, function), package) ||
	    (!is_native &&
	     is_inside(memory_format("%s.%s", function->module, function->qualname), package)))
		return strlen(package);

	/* Wheels add a hash to the libraries that they bundle, as in libz-1a2b.so.1. */
	bool is_library = is_native || strstr(function->module, ".so");

	return is_library && starts_with(function->module, package, ".-") ? SIZE_MAX : 0;
}
