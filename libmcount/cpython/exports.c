#include "libmcount/cpython/exports.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"
#include "utils/format/name.h"
#include "utils/format/prefix.h"

/* Of a package, a class or a function. One with a longer name is not looked up. */
#define MAX_NAME 256

/* Where a list or a tuple has its length. */
#define SEQUENCE_SIZE 0

/* Modules that present a private one's functions, though they neither hold it nor list them. */
static const struct facade {
	const char *inner;
	const char *outer;
	const char *prefix; /* which the functions' names lose */
} facades[] = {
	{ "posix", "os", "" },
	{ "scipy.linalg._fblas", "scipy.linalg.blas", "" },
	{ "scipy.linalg._flapack", "scipy.linalg.lapack", "" },
	{ "torch._C._fft", "torch.fft", "fft_" },
	{ "torch._C._linalg", "torch.linalg", "linalg_" },
	{ "torch._C._nn", "torch.nn.functional", "" },
	{ "torch._C._special", "torch.special", "special_" },
};

struct search {
	const char *module;
	const char *head;   /* the first part of the qualified name */
	const char *member; /* the rest of it, or NULL */
	PyObject *object;   /* what the module has under `head`, or NULL */
	bool is_python;
};

static bool copy_start(char copy[MAX_NAME], const char *text, size_t length)
{
	if (length < MAX_NAME)
		*(char *)mempcpy(copy, text, length) = '\0';
	return length < MAX_NAME;
}

static PyObject *dictionary_of(PyObject *module)
{
	return module && object_is_instance(module, python.module_type) ? python.module_dict(module)
									: NULL;
}

PyObject *exports_globals(const char *module)
{
	return dictionary_of(python_item(objects_modules(), module));
}

static PyObject *members_of(PyObject *type)
{
	return OBJECT_FIELD(PyObject *, type, TYPE_DICT);
}

bool exports_is_initializing(PyObject *globals)
{
	PyObject *spec = python_item(globals, "__spec__");
	PyObject **fields = spec ? python.dict_of(spec) : NULL;
	PyObject *flag = fields ? python_item(*fields, "_initializing") : NULL;

	return flag && flag != python.no;
}

static bool is_importing(const char *module)
{
	return exports_is_initializing(exports_globals(module));
}

/*
 * Without the GIL, another thread may be changing a container, so a copy is walked. With it, none
 * is made: before 3.10 that could start a collection, and so run the program's finalisers.
 */
static PyObject *copy_if_shared(PyObject *container, PyObject *(*copy)(PyObject *))
{
	return python.layout.free_threaded ? copy(container) : NULL;
}

static bool is_listed(PyObject *all, const char *name)
{
	bool is_list = type_has(python_type(all), TYPE_IS_LIST);

	if (!is_list && !type_has(python_type(all), TYPE_IS_TUPLE))
		return false;

	AUTO_RELEASE PyObject *copy = is_list ? copy_if_shared(all, python.list_as_tuple) : NULL;
	PyObject *names = copy ? copy : all;

	for (ssize_t i = 0; i < OBJECT_FIELD(ssize_t, names, SEQUENCE_SIZE); i++) {
		PyObject *item = is_list && !copy ? OBJECT_FIELD(PyObject **, names, LIST_ITEMS)[i]
						  : python.tuple_get(names, i);

		if (type_has(python_type(item), TYPE_IS_TEXT) &&
		    python.text_compare(item, name) == 0)
			return true;
	}
	return false;
}

/* Whether a module has the object under this name, and means others to use it. */
static bool offers(PyObject *globals, const char *name, PyObject *object)
{
	if (!object || name[0] == '_' || python_item(globals, name) != object)
		return false;

	PyObject *all = python_item(globals, "__all__");

	return !all || is_listed(all, name);
}

static char *join(const char *module, const char *head, const char *member)
{
	return names_in(NULL, names_in(NULL, strdup(module), head).qualname, member).qualname;
}

/*
 * Each of the next few tries one way in which `package` may export the function, and returns the
 * malloc'd name, or NULL.
 */

static char *as_itself(const struct search *search, const char *package, PyObject *globals)
{
	return offers(globals, search->head, search->object)
		       ? join(package, search->head, search->member)
		       : NULL;
}

/* A function of a private module may be exported under other names, as duckdb.sql is. */
static char *as_renamed(const struct search *search, const char *package, PyObject *globals)
{
	if (search->member || !name_is_private(search->module) ||
	    python_type(search->object) != python.function_type)
		return NULL;

	AUTO_RELEASE PyObject *copy = copy_if_shared(globals, python.dict_copy);
	AUTO_FREE char *best = NULL;
	PyObject *key, *value;

	for (ssize_t at = 0; python.dict_next(copy ? copy : globals, &at, &key, &value);) {
		char *name = value == search->object ? python_text(key) : NULL;
		bool is_better = name && offers(globals, name, value) &&
				 (!best || name_compare_aliases(name, best) < 0);

		free(is_better ? best : name);
		best = is_better ? name : best;
	}
	return best ? join(package, best, NULL) : NULL;
}

/* A lazy package lists what its private modules define, and fetches it in __getattr__. */
static char *as_promised(const struct search *search, const char *package, PyObject *globals)
{
	const char *last = names_last(search->module);
	PyObject *all = last[0] == '_' && last == search->module + strlen(package) + 1
				? python_item(globals, "__all__")
				: NULL;

	return all && !python_item(globals, search->head) && python_item(globals, "__getattr__") &&
			       is_listed(all, search->head)
		       ? join(package, search->head, search->member)
		       : NULL;
}

static bool is_method_in_c(const struct search *search)
{
	return !search->is_python && search->member && object_is_type(search->object);
}

/* A private class may be no more than a namespace, as torch.relu's is. */
static char *as_function(const struct search *search, const char *package, PyObject *globals)
{
	PyObject *member = is_method_in_c(search)
				   ? python_item(members_of(search->object), search->member)
				   : NULL;

	if (member && object_wrapped_method(member))
		member = object_wrapped_method(member);
	return offers(globals, search->member, member) ? join(package, search->member, NULL) : NULL;
}

struct heirs {
	PyObject *base;
	PyObject *globals;
	PyObject *found;
};

/* Returns true at a second one. */
static bool take_heir(PyObject *value, void *context)
{
	struct heirs *heirs = context;

	if (!object_is_type(value) || type_base(value) != heirs->base || value == heirs->found ||
	    !offers(heirs->globals, names_last(type_name(value)), value))
		return false;
	if (heirs->found)
		return true;
	heirs->found = value;
	return false;
}

/* Or it may be the C half of one public class, as torch.Tensor's base is. */
static char *as_inherited(const struct search *search, const char *package, PyObject *globals)
{
	struct heirs heirs = { search->object, globals, NULL };

	if (!is_method_in_c(search) || object_each_value(globals, take_heir, &heirs) ||
	    !heirs.found || python_item(members_of(heirs.found), search->member))
		return NULL;
	return join(package, names_last(type_name(heirs.found)), search->member);
}

static char *through_facade(const struct search *search, const struct facade *facade)
{
	const char *head = search->head;

	if (text_starts_with(head, facade->prefix))
		head += strlen(facade->prefix);
	return head[0] != '_' && python_item(exports_globals(facade->outer), head) == search->object
		       ? join(facade->outer, head, search->member)
		       : NULL;
}

/* A package may say where a function or a class is meant to be found, by setting __module__. */
static char *as_declared(const struct search *search)
{
	PyObject *object = search->object;
	bool is_function = python_type(object) == python.function_type;
	AUTO_FREE char *module =
		is_function ? object_text(object, "__module__")
		: object_is_type(object)
			? python_text(python_item(members_of(object), "__module__"))
			: NULL;
	size_t top = strcspn(search->module, ".");

	if (!module || search->head[0] == '_' || strcmp(module, search->module) == 0 ||
	    name_is_private(module) || strcspn(module, ".") != top ||
	    strncmp(module, search->module, top) != 0)
		return NULL;

	/* A wrapper has the __module__ of what it wraps. */
	AUTO_FREE char *function_name = is_function ? object_text(object, "__name__") : NULL;
	const char *own = is_function ? function_name : type_name(object);

	return own && strcmp(names_last(own), search->head) == 0
		       ? join(module, search->head, search->member)
		       : NULL;
}

/* Goes through the packages around a module, outermost first. Only `module` is set at first. */
struct packages {
	const char *module;
	size_t length; /* of the part of its name that has been passed */
	char name[MAX_NAME];
};

/* Returns NULL after the last. A module such as _duckdb is taken to be in the package duckdb. */
static const char *next_package(struct packages *packages)
{
	const char *module = packages->module;
	bool is_twin = !packages->length && module[0] == '_' && module[1] && module[1] != '_';

	if (!module[packages->length])
		return NULL;
	packages->length += 1 + strcspn(module + packages->length + 1, ".");
	if ((!is_twin && !module[packages->length]) ||
	    !copy_start(packages->name, module, packages->length))
		return NULL;
	return packages->name + is_twin;
}

static const struct facade *facade_of(const char *module)
{
	for (size_t i = 0; i < COUNT_OF(facades); i++)
		if (strcmp(module, facades[i].inner) == 0)
			return &facades[i];
	return NULL;
}

static char *find_awaited(const char *module)
{
	const struct facade *facade = facade_of(module);
	struct packages packages = { .module = module };

	for (const char *package; (package = next_package(&packages));)
		if (is_importing(package))
			return strdup(package);
	if (facade && is_importing(facade->outer))
		return strdup(facade->outer);
	return is_importing(module) ? strdup(module) : NULL;
}

/* An extension's callable, such as numpy.mean, is traced itself, and its name is taken. */
static bool is_traced_wrapper(PyObject *object)
{
	const char *name = type_name(type_in_c(python_type(object)));

	return !object_is_type(object) && strchr(name, '.') &&
	       !text_starts_with(name, "functools.");
}

static char *find_name(struct search *search)
{
	static char *(*const ways[])(const struct search *, const char *,
				     PyObject *) = { as_itself, as_renamed, as_promised,
						     as_function, as_inherited };
	const struct facade *facade = facade_of(search->module);
	PyObject *own = exports_globals(search->module);

	search->object = python_item(own, search->head);
	if (!search->object || (search->is_python && is_traced_wrapper(search->object)))
		return NULL;

	char *name = facade ? through_facade(search, facade) : as_declared(search);

	for (size_t i = 0; !name && i < COUNT_OF(ways); i++) {
		struct packages packages = { .module = search->module };

		/* What is public where it is defined is not known by a member or a subclass. */
		if (ways[i] == as_function && search->head[0] != '_' &&
		    !name_is_private(search->module))
			break;
		for (const char *package; (package = next_package(&packages));) {
			PyObject *globals =
				name_is_private(package) ? NULL : exports_globals(package);

			if (globals && (name = ways[i](search, package, globals)))
				break;
		}
	}
	return name;
}

/* What sys.modules says of an extension. */
struct survey {
	char *home;	 /* the best of the names that it is imported by */
	char *importing; /* the innermost top-level module that is being imported */
};

static struct survey survey_modules(const struct module *library)
{
	PyObject *modules = objects_modules();
	AUTO_RELEASE PyObject *copy = modules ? copy_if_shared(modules, python.dict_copy) : NULL;
	struct survey survey = { 0 };
	PyObject *key, *module;

	for (ssize_t at = 0;
	     modules && python.dict_next(copy ? copy : modules, &at, &key, &module);) {
		PyObject *globals = dictionary_of(module);
		uintptr_t definition = globals ? (uintptr_t)python.module_definition(module) : 0;
		bool is_home = definition >= library->start && definition < library->end;
		char *name = globals ? python_text(key) : NULL, **place = NULL;

		if (name && is_home &&
		    (!survey.home || name_compare_aliases(name, survey.home) < 0))
			place = &survey.home;
		else if (name && !strchr(name, '.') && exports_is_initializing(globals))
			place = &survey.importing;
		free(place ? *place : name);
		if (place)
			*place = name;
	}
	return survey;
}

/*
 * An extension may not know its own package: PyO3's classes claim to be in builtins. A package may
 * also adopt an extension of another name, by putting it in sys.modules, as polars does.
 */
static void find_by_library(struct search *search, const struct module *library,
			    struct export *export)
{
	struct survey survey = survey_modules(library);

	if (survey.home && strcmp(survey.home, search->module) != 0) {
		search->module = survey.home;
		export->name = find_name(search);
		if (!export->name && search->object)
			export->name = join(survey.home, search->head, search->member);
		if (!export->awaited)
			export->awaited = find_awaited(survey.home);
	}
	if (!export->awaited && (!survey.home || survey.home[0] == '_'))
		export->awaited = survey.importing;
	else
		free(survey.importing);
	free(survey.home);
}

static bool has_loaded_top(const char *module)
{
	char top[MAX_NAME];

	return copy_start(top, module, strcspn(module, ".")) && exports_globals(top);
}

struct export exports_find(const char *module, const char *qualname, bool is_python,
			   const struct module *library)
{
	bool is_known = *module && strcmp(module, NAME_BUILTINS_MODULE) != 0;
	bool may_move = is_known && (strchr(module, '.') || module[0] == '_' || facade_of(module));
	const char *dot = strchr(qualname, '.');
	char head[MAX_NAME];
	struct search search = { module, head, dot ? dot + 1 : NULL, NULL, is_python };
	struct export export = { 0 };

	if (!copy_start(head, qualname, strcspn(qualname, ".")) || head[0] == '<' ||
	    strcmp(module, NAME_MAIN_MODULE) == 0)
		return export;
	if (may_move)
		export = (struct export){ find_name(&search), find_awaited(module) };
	if (!export.name && library && (!is_known || module[0] == '_' || !has_loaded_top(module)))
		find_by_library(&search, library, &export);
	python.error_clear();
	return export;
}
