/*
 * Python's objects in another process, each known by its address. Any address may be given. What is
 * not the expected object gives 0, NULL or nothing.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/format/python_layout.h"
#include "utils/stacks/images.h"
#include "utils/stacks/stacks.h"

typedef ARRAY(uint64_t) address_array;

/* The CPython of a process; see cpython.h. */
struct cpython {
	struct target *target;
	struct stacks *stacks;		/* keeps the strings */
	struct python_layout layout;	/* with the interpreter's offsets looked up */
	const struct image *image;	/* NULL if the process has no CPython that can be read */
	address_array interpreters;	/* the newest first */
	MAP(struct stack_frame) places; /* these two are for code.c */
	MAP(struct stack_frame) functions;
};

/* The word at this distance past the object's header. */
static inline uint64_t object_field(const struct cpython *python, uint64_t object, int offset)
{
	return target_word(python->target, object + python->layout.object_size + (uint64_t)offset);
}

static inline uint64_t object_type(const struct cpython *python, uint64_t object)
{
	return object_field(python, object, -(int)sizeof(uint64_t));
}

/* Whether its type has one of the TYPE_ flags. */
static inline bool object_has(const struct cpython *python, uint64_t object, uint64_t flags)
{
	return object_field(python, object_type(python, object), TYPE_FLAGS) & flags;
}

/* From 3.14, a frame's references have tags in their low bits. */
static inline uint64_t object_referred_to(const struct cpython *python, uint64_t slot)
{
	return target_word(python->target, slot) & ~(uint64_t)3;
}

struct type_name {
	char text[128];
};

struct type_name object_name_of_type(const struct cpython *python, uint64_t type);
bool object_is(const struct cpython *python, uint64_t object, const char *type_name);

/* The type with that name among the object's own and its bases. */
uint64_t object_base(const struct cpython *python, uint64_t object, const char *type_name);

/* A str as UTF-8, cut if it is very long. */
const char *object_text(const struct cpython *python, uint64_t object);

/* An int that is not negative. */
uint64_t object_number(const struct cpython *python, uint64_t object);

/* Adds the items of a list or a set, or the values of a dict. */
void object_items(const struct cpython *python, uint64_t object, address_array *items);

/* By a key that is ASCII: from a dict, and from an instance's or a module's own attributes. */
uint64_t object_lookup(const struct cpython *python, uint64_t dict, const char *key);
uint64_t object_attribute(const struct cpython *python, uint64_t object, const char *name);
