#include "utils/trace/shipping.h"

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/format/name.h"

typedef MAP(const char *) shipper_map; /* from the path of a binary to its package */

static const char *keep_top(struct trace *trace, const char *name)
{
	uint32_t index = intern_add(&trace->strings, name, strcspn(name, "./"));

	return trace->strings.keys.items[index].bytes;
}

static bool is_homeless(const struct function *function)
{
	return !*function->module || strcmp(function->module, NAME_BUILTINS_MODULE) == 0;
}

/*
 * Whether a builtin's module says nothing of its package: it is private, or only the file's name.
 * One with a former name is named by an object, and its binary is that of a framework.
 */
static bool lacks_package(const struct function *function)
{
	const char *module = function->module, *file = path_base(function->file);
	size_t stem = strcspn(file, ".");

	if (function->kind != FUNCTION_KIND_BUILTIN || function->is_stdlib || !*file ||
	    function->former || strcmp(module, NAME_MAIN_MODULE) == 0)
		return false;
	return is_homeless(function) || module[0] == '_' ||
	       (strcspn(module, ".") == stem && strncmp(module, file, stem) == 0);
}

/* The folder that pip has installed the file in. A wheel's libraries are in PACKAGE.libs. */
static const char *by_path(struct trace *trace, const char *path)
{
	const char *folder = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");

	folder = folder ? strchr(folder + 1, '/') + 1 : NULL;
	return folder && strchr(folder, '/') ? keep_top(trace, folder) : NULL;
}

/* R installs a package's library as PACKAGE/libs/PACKAGE.so. */
static const char *by_r_path(struct trace *trace, const char *path)
{
	const char *file = path_base(path), *dot = strrchr(file, '.');
	AUTO_FREE char *package = memory_check(strndup(file, dot ? (size_t)(dot - file) : 0));
	AUTO_FREE char *end = memory_format("/%s/libs/%s.so", package, package);

	return strstr(path, end) ? intern_string(&trace->strings, package) : NULL;
}

static const char *shipper_of(struct trace *trace, const shipper_map *shippers, const char *path)
{
	const char **known = map_find(shippers, path, strlen(path));

	return known ? *known : by_path(trace, path);
}

/* A public name shows which package has adopted a binary, wherever that is installed. */
static void learn(struct trace *trace, shipper_map *shippers, const struct function *function)
{
	if (!function->public_name || function->public_name[0] == '_' || !lacks_package(function))
		return;

	const char **known = map_at(shippers, function->file, strlen(function->file));
	const char *package = keep_top(trace, function->public_name);

	if (!*known || strcmp(package, *known) < 0)
		*known = package;
}

static const char *package_of(struct trace *trace, const shipper_map *shippers,
			      const struct intern *python_packages, const struct function *function)
{
	const char *module = function->module;

	if (function->binary)
		return shipper_of(trace, shippers, function->binary) ?: by_r_path(trace, function->binary) ?: module;
	if (function->kind == FUNCTION_KIND_R)
		return module;
	if (function->public_name && !function->is_stdlib && function->public_name[0] != '_')
		return keep_top(trace, function->public_name);

	/* Where a method's table is all that was found, the name of its module is a guess. */
	bool is_unheard_of =
		function->kind == FUNCTION_KIND_BUILTIN && !function->former &&
		intern_find(python_packages, module, strlen(module)) == INTERN_ABSENT &&
		!strchr(module, '.') && strcmp(module, NAME_MAIN_MODULE) != 0;
	const char *shipper = lacks_package(function) || is_unheard_of
				      ? shipper_of(trace, shippers, function->file)
				      : NULL;

	if (shipper)
		return shipper;
	return keep_top(trace, lacks_package(function) && is_homeless(function)
				       ? path_base(function->file)
				       : module);
}

void shipping_assign(struct trace *trace)
{
	AUTO_FREE_MAP shipper_map shippers = { 0 };
	AUTO(intern_free) struct intern python_packages = { 0 };

	array_for_each(function, &trace->functions) {
		learn(trace, &shippers, function);
		if (function->kind == FUNCTION_KIND_PYTHON)
			intern_add(&python_packages, function->module,
				   strcspn(function->module, "."));
	}
	array_for_each(function, &trace->functions)
		function->package = package_of(trace, &shippers, &python_packages, function);
}
