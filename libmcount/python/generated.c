#include "libmcount/python/generated.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/python/hooks.h"
#include "libmcount/python/parameters.h"
#include "utils/format/checksum.h"

/* From 3.12, a frame whose owner is this or greater is a shim that stands for C code. */
#define FIRST_SHIM_OWNER 3

/* A property may hold a wrapper, which holds the function. */
#define MAX_WRAPPERS 2

/* Limits for a digest, because a program can put anything among a code object's constants. */
#define MAX_DEPTH 16
#define MAX_OBJECTS 65536

static PyObject *skip_shims(PyObject *frame)
{
	while (frame && python.layout.frame_owner &&
	       PY_FIELD(char, frame, python.layout.frame_owner) >= FIRST_SHIM_OWNER)
		frame = python_outer_frame(frame);
	return frame;
}

/* The innermost of the thread's frames that runs the code, or NULL. */
static PyObject *find_frame(PyObject *code)
{
	PyObject *frame = skip_shims(python_running_frame());

	while (frame && hooks_frame_code(frame) != code)
		frame = skip_shims(python_outer_frame(frame));
	return frame;
}

static char *name_of(PyObject *code)
{
	return python_text(PY_FIELD(PyObject *, code, python.layout.code_name));
}

bool generated_is_body(PyObject *code)
{
	/* The functions with which importlib, other loaders and runpy run a module. */
	static const char *const runners[] = { "_call_with_frames_removed", "exec_module",
					       "load_module", "_run_code" };
	PyObject *own = find_frame(code);
	PyObject *caller = skip_shims(own ? python_outer_frame(own) : python_running_frame());
	AUTO_FREE char *name = caller ? name_of(hooks_frame_code(caller)) : NULL;
	bool is_body = !caller;

	for (size_t i = 0; name && i < COUNT_OF(runners); i++)
		is_body |= strcmp(name, runners[i]) == 0;
	return is_body;
}

/* Goes by the type's name, since not every type is exported. Python classes never match. */
static bool is_exactly(PyObject *object, const char *name)
{
	PyObject *type = python_type(object);

	return !type_has(type, TYPE_IS_ON_HEAP) && strcmp(type_name(type), name) == 0;
}

static PyObject *cell_contents(PyObject *cell)
{
	return OBJECT_FIELD(PyObject *, cell, 0);
}

static PyObject *code_of(PyObject *function)
{
	return python.function_code ? python.function_code(function)
				    : OBJECT_FIELD(PyObject *, function, 0);
}

/* Whether a class's member is a function with this code, or wraps one. */
static bool leads_to(PyObject *member, PyObject *code, bool by_closure, int wrappers)
{
	static const char *const holders[][2] = {
		{ "staticmethod", "__func__" }, { "classmethod", "__func__" },
		{ "property", "fget" },		{ "property", "fset" },
		{ "property", "fdel" },
	};
	bool is_function = member && python_type(member) == python.function_type;
	bool found = is_function && code_of(member) == code;

	if (!member || found || wrappers == MAX_WRAPPERS)
		return found;

	PyObject *cells =
		is_function && by_closure ? python.attribute(member, "__closure__") : NULL;

	for (ssize_t i = 0; cells && cells != python.none && i < python.tuple_size(cells); i++)
		found |= leads_to(cell_contents(python.tuple_get(cells, i)), code, true,
				  wrappers + 1);
	python.release(cells);
	for (size_t i = 0; !is_function && i < COUNT_OF(holders); i++) {
		AUTO_RELEASE PyObject *held = is_exactly(member, holders[i][0])
						      ? python.attribute(member, holders[i][1])
						      : NULL;

		found |= leads_to(held, code, by_closure, wrappers + 1);
	}
	return found;
}

/* Returns the member name under which the class holds the code, or NULL. Prefers `own_name`. */
static char *find_member(PyObject *type, PyObject *code, const char *own_name)
{
	PyObject *members = OBJECT_FIELD(PyObject *, type, TYPE_DICT);

	/* Without the GIL, another thread may be changing the dictionary, so walk a copy. */
	AUTO_RELEASE PyObject *copy =
		python.layout.free_threaded ? python.dict_copy(members) : NULL;
	PyObject *key, *value;
	char *found = NULL;

	members = copy ? copy : members;
	if (leads_to(python_item(members, own_name), code, true, 0))
		found = strdup(own_name);
	for (ssize_t at = 0; !found && python.dict_next(members, &at, &key, &value);)
		if (leads_to(value, code, false, 0))
			found = python_text(key);
	return found;
}

/* Calls `type`'s own getter directly, since a metaclass's getter could run the program's code. */
static char *qualname_of_type(PyObject *type)
{
	const struct accessors *getter = OBJECT_FIELD(void *, python.type_type, TYPE_GETSET);

	while (getter->name && strcmp(getter->name, "__qualname__") != 0)
		getter++;

	AUTO_RELEASE PyObject *value = getter->name ? getter->get(type, NULL) : NULL;

	return value ? python_text(value) : strdup(type_name(type));
}

/*
 * We name code objects, and functions of several classes may share one. If only one function and
 * its frame hold the code, no other function can get it, so it belongs to this class alone.
 */
static bool is_held_once(PyObject *code)
{
	bool has_generator = hooks_is_generator(code) && python.layout.version < PY(3, 12);

	return PY_FIELD(uint32_t, code, 0) <= 2u + has_generator;
}

/*
 * Free-threaded builds do not count all references to code, so is_held_once() cannot be used. There
 * the function must carry the method's qualified name, as in dataclasses, namedtuple and attrs.
 */
static bool claims_name(PyObject *type, const char *member, const char *qualname)
{
	PyObject *value = python_item(OBJECT_FIELD(PyObject *, type, TYPE_DICT), member);
	AUTO_RELEASE PyObject *held = value && is_exactly(value, "staticmethod")
					      ? python.attribute(value, "__func__")
					      : NULL;
	PyObject *function = held ? held : value;
	AUTO_FREE char *claimed = function && python_type(function) == python.function_type
					  ? object_text(function, "__qualname__")
					  : NULL;

	/* Match the end only: the class may have been given a longer qualified name since. */
	return claimed && strchr(claimed, '.') && strlen(claimed) <= strlen(qualname) &&
	       strcmp(qualname + strlen(qualname) - strlen(claimed), claimed) == 0;
}

static struct name name_in_class(PyObject *type, PyObject *code, const char *own_name)
{
	AUTO_FREE char *member = find_member(type, code, own_name);
	struct name name = { 0 };

	if (member && *member)
		name = names_in(NULL, qualname_of_type(type), member);

	/* A decorator's wrapper claims the name of each function that it wraps. */
	if (name.qualname && python.layout.free_threaded &&
	    ((strcmp(member, own_name) != 0 && own_name[0] != '<') ||
	     !claims_name(type, member, name.qualname))) {
		free(name.qualname);
		name.qualname = NULL;
	}
	if (name.qualname)
		name.module = python_text(
			python_item(OBJECT_FIELD(PyObject *, type, TYPE_DICT), "__module__"));
	return name;
}

static struct name name_in_bases(PyObject *type, PyObject *code, const char *own_name)
{
	PyObject *order = OBJECT_FIELD(PyObject *, type, TYPE_MRO);
	struct name name = { 0 };

	for (ssize_t i = 0; order && !name.qualname && i < python.tuple_size(order); i++) {
		PyObject *base = python.tuple_get(order, i);

		if (object_is_type(base) && type_has(base, TYPE_IS_ON_HEAP))
			name = name_in_class(base, code, own_name);
	}
	return name;
}

struct name generated_method(PyObject *code, PyObject *frame, bool is_unshared)
{
	struct name name = { 0 };

	if (!code_argument_count(code) ||
	    !(is_unshared || python.layout.free_threaded || is_held_once(code)))
		return name;
	if (!frame)
		frame = find_frame(code);

	PyObject *self = frame ? parameters_local(frame, 0) : NULL;

	/* From 3.11, an argument that an inner function shares is moved into a cell. */
	if (self && is_exactly(self, "cell"))
		self = cell_contents(self);

	AUTO_FREE char *own_name = self ? name_of(code) : NULL;

	if (own_name && object_is_type(self))
		name = name_in_bases(self, code, own_name);
	if (own_name && !name.qualname)
		name = name_in_bases(python_type(self), code, own_name);
	return name;
}

/* The data of a bytes object follows its size, its hash and, in 2.7, an int. */
static const char *bytes_of(PyObject *object)
{
	return &OBJECT_FIELD(const char, object, python.layout.version == PY(2, 7) ? 20 : 16);
}

struct digest {
	uint64_t sum;
	unsigned objects;
};

static void add_word(struct digest *digest, uint64_t word)
{
	digest->sum = checksum(digest->sum + 1, &word, 1);
}

static void add_object(struct digest *digest, PyObject *object, int depth);

static void add_attribute(struct digest *digest, PyObject *code, const char *name, int depth)
{
	AUTO_RELEASE PyObject *value = python.attribute(code, name);

	if (value)
		add_object(digest, value, depth);
}

static void add_parameters(struct digest *digest, PyObject *code, int depth)
{
	add_word(digest, (uint64_t)code_argument_count(code));
	add_word(digest, (uint64_t)code_flags(code));
	add_attribute(digest, code, "co_varnames", depth);
}

static void add_code(struct digest *digest, PyObject *code, int depth)
{
	add_attribute(digest, code, "co_code", depth);
	add_object(digest, PY_FIELD(PyObject *, code, python.layout.code_consts + CODE_NAMES),
		   depth);
	add_object(digest, PY_FIELD(PyObject *, code, python.layout.code_consts), depth);
	if (code_flags(code) & CODE_IS_OPTIMIZED)
		add_parameters(digest, code, depth);
}

/* Avoids hash(): a string's differs between processes, and a class may define its own. */
static void add_object(struct digest *digest, PyObject *object, int depth)
{
	PyObject *type = python_type(object);
	int overflow;

	if (depth == MAX_DEPTH || digest->objects++ >= MAX_OBJECTS)
		return;
	digest->sum = checksum_bytes(digest->sum, type_name(type), strlen(type_name(type)));
	if (type == python.code_type) {
		add_code(digest, object, depth + 1);
	} else if (type_has(type, TYPE_IS_TUPLE)) {
		for (ssize_t i = 0; i < python.tuple_size(object); i++)
			add_object(digest, python.tuple_get(object, i), depth + 1);
	} else if (type_has(type, TYPE_IS_BYTES)) {
		digest->sum = checksum_bytes(digest->sum, bytes_of(object),
					     OBJECT_FIELD(size_t, object, 0));
	} else if (type_has(type, TYPE_IS_TEXT) && python.text_at) {
		for (ssize_t i = 0, length = python.text_length(object); i < length; i++)
			add_word(digest, python.text_at(object, i));
	} else if (is_exactly(object, "int") || is_exactly(object, "bool")) {
		add_word(digest, python.as_long_long
					 ? (uint64_t)python.as_long_long(object, &overflow)
					 : OBJECT_FIELD(uint64_t, object, 0));
	} else if (is_exactly(object, "float")) {
		add_word(digest, OBJECT_FIELD(uint64_t, object, 0));
	}
	add_word(digest, 0);
}

uint64_t generated_digest(PyObject *code)
{
	struct digest digest = { 0 };

	add_code(&digest, code, 0);
	return digest.sum;
}

uint64_t generated_digest_parameters(PyObject *code)
{
	struct digest digest = { 0 };

	add_parameters(&digest, code, 0);
	add_attribute(&digest, code, "co_cellvars", 0);
	return digest.sum;
}
