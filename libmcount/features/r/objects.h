/*
 * R's objects and contexts, as they lie in memory from R 3.5 on. The runtime only reads them, and
 * calls no function of R's to do so: those may allocate, collect, force a promise or raise an
 * error.
 *
 * R runs in one thread at a time, and all of this is for that thread, from inside a hook. The
 * collector cannot run meanwhile.
 */
#pragma once

#include <link.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

#include "libmcount/os/sys.h"

enum r_type {
	R_NULL = 0,
	R_SYMBOL = 1,
	R_PAIR = 2,
	R_CLOSURE = 3,
	R_ENVIRONMENT = 4,
	R_PROMISE = 5,
	R_CALL = 6,
	R_TEXT = 9,
	R_LOGICALS = 10,
	R_INTEGERS = 13,
	R_DOUBLES = 14,
	R_STRINGS = 16,
	R_LIST = 19,
	R_BYTECODE = 21,
	R_POINTER = 22,
};

struct r_object {
	uint32_t type : 5;

	/*
	 * R uses this bit only in vectors, clears it in each new object, and neither copies nor
	 * saves it. In other objects it is ours; see closures.h.
	 */
	uint32_t is_seen : 1;

	uint32_t has_class : 1;
	uint32_t is_computed : 1; /* a vector whose items come from methods */
	uint32_t : 24;
	uint16_t references;
	uint16_t immediate; /* if not 0, a pair or a promise holds a number in place of its value */
	struct r_object *attributes;
	void *links[2];
	union {
		struct {
			struct r_object *value, *rest, *tag;
		} pair; /* or a call, a promise, or a pointer with its address as the value */
		struct {
			struct r_object *text, *base_value;
		} symbol;
		struct {
			struct r_object *parameters, *body, *environment;
		} closure;
		struct {
			struct r_object *variables, *parent, *buckets;
		} environment;
		struct {
			struct r_object *instructions, *constants;
		} bytecode;
		struct {
			intptr_t length;
			intptr_t hash; /* of a symbol's text */
			union {
				char bytes[8];
				int32_t integers[2];
				struct r_object *items[1];
			};
		} vector;
	};
};

/* The start of what R keeps for each call, loop or other place that it may jump to. */
struct r_context {
	struct r_context *outer;
	int flags;
	sigjmp_buf jump;
	int depths[2];
	struct r_object *arguments;
	struct r_object *function;
	struct r_object *caller; /* the environment that the call was made in */
	struct r_object *call;
	struct r_object *environment;
};

#define R_CONTEXT_HAS_FUNCTION 4

/* R's variables. They have their values once R has begun its first context. */
struct r_globals {
	struct r_context **context; /* the innermost */
	struct r_object **global;
	struct r_object **base; /* the namespace */
	struct r_object **base_package;
	struct r_object **namespaces;
	struct r_object **namespace_symbol;
	struct r_object **dots_symbol;
	uintptr_t address; /* of something in R's binary */
};

extern struct r_globals r_globals __attribute__((visibility("hidden")));

/* Fills in `r_globals`. False if one of them is not exported. */
bool r_find_globals(const struct link_map *binary);

/* Whether some objects that every R has are laid out as above. */
bool r_objects_are_understood(void);

/* The innermost call of a closure, from this context outwards; or NULL. eval() makes others. */
ALWAYS_INLINE struct r_context *r_closure_context(struct r_context *context)
{
	while (context &&
	       !((context->flags & R_CONTEXT_HAS_FUNCTION) && context->function->type == R_CLOSURE))
		context = context->outer;
	return context;
}

/* The rest take NULL for any object, and give NULL for what is absent or has another type. */

static inline bool r_is(const struct r_object *object, enum r_type type)
{
	return object && object->type == type;
}

/* The length of a vector of this type whose items are in memory, or 0. */
static inline intptr_t r_length(const struct r_object *object, enum r_type type)
{
	return r_is(object, type) && !object->is_computed ? object->vector.length : 0;
}

/* An item of an R_LIST or of R_STRINGS. */
struct r_object *r_item(const struct r_object *vector, intptr_t index);

/* The text of an R_TEXT, of a symbol, or of the first of some R_STRINGS. */
const char *r_text(const struct r_object *object);
bool r_has_text(const struct r_object *object, const char *text);

/* What a pair holds. For a promise, that is its value, or some symbol if it has none yet. */
struct r_object *r_value(const struct r_object *pair);

struct r_object *r_attribute(const struct r_object *object, const char *name);

/* A variable of the environment itself, and not of its parents. The second is slower. */
struct r_object *r_variable(const struct r_object *environment, const struct r_object *symbol);
struct r_object *r_variable_named(const struct r_object *environment, const char *name);

/* Calls `visit` with each variable. A function's own come in the order newest first. */
void r_each_variable(const struct r_object *environment,
		     void (*visit)(struct r_object *symbol, struct r_object *value, void *argument),
		     void *argument);

/* The environment in which a namespace has its name and its libraries. */
struct r_object *r_namespace_details(const struct r_object *environment);

/* Whether the object can have `is_seen`. Symbols and constants may be any function's body. */
ALWAYS_INLINE bool r_is_own_code(const struct r_object *object)
{
	return (1u << R_PAIR | 1u << R_CALL | 1u << R_BYTECODE) >> object->type & 1;
}
