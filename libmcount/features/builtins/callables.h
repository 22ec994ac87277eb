/* The table of the C functions that are hooked because Python calls them. For runtime_call(). */
#pragma once

#include "libmcount/native/functions.h"

enum role {
	ROLE_NONE, /* it is left alone */

	/* These are recorded. Their first argument tells under which name. */
	ROLE_METHOD,	      /* a PyMethodDef's function */
	ROLE_TYPE_VECTORCALL, /* the steps of constructing an object */
	ROLE_TYPE_NEW,
	ROLE_TYPE_INIT,
	ROLE_TYPE_CALL, /* calling one of a type's objects */
	ROLE_OBJECT,	/* the one function behind all the objects of a family */
	ROLE_GET_ITEM,	/* indexing an array; see arrays.h */
	ROLE_SET_ITEM,
	ROLE_NUMPY, /* of NumPy's C API */

	/* These are only watched. */
	ROLE_READIES_TYPE,
	ROLE_MAKES_TYPE,
	ROLE_MAKES_TYPE_FROM_SLOTS,
	ROLE_MAKES_BUILTIN,
	ROLE_FREES,
	ROLE_ENTERS_BODY, /* see compiled.h */
	ROLE_OPERATOR,	  /* see operators.h */
};

struct callable {
	uintptr_t address; /* what the hook is given, and what Python's structures point at */
	struct module *module;
	const struct callable *earlier; /* the module's hooked ones are a list */
	const char *name;		/* as far as it is known without a call; may be "" */
	const void *definition;		/* the PyMethodDef, if found at run time */
	handle_t handle; /* of a watched function that -P traces, or of one of NumPy's */
	const struct signature *signature; /* of one of NumPy's, if values are recorded */
	uint32_t number;
	uint16_t convention; /* of a method; see struct patch */
	uint8_t role;
	uint8_t flags;	       /* enum patch_flag */
	uint8_t argument;      /* the index of the one that is watched, or that decides the name */
	bool is_checked;       /* a call has shown that its first argument is an object */
	bool is_named_by_self; /* that object decides the name, not its type */
	bool has_owner;	       /* `name` begins with its module or type */
	bool is_misnamed;      /* it has been found under other names too */
};

#define CALLABLES_BITS 20

extern struct address_map callables_known __attribute__((visibility("hidden")));

ALWAYS_INLINE struct callable *callables_find(uintptr_t address)
{
	return (struct callable *)address_map_get(&callables_known, address);
}

/* Stores a copy, and gives the function HANDLE_ASK. Returns NULL, with a gap, if it cannot. */
struct callable *callables_add(const struct callable *callable);

/*
 * Patches a function and adds it, unless it is known. One that cannot be patched is listed as
 * refused, and gets ROLE_NONE. The name is `owner`, if there is one, and `name`.
 */
struct callable *callables_hook(uintptr_t address, enum role role, const char *owner,
				const char *name);

/* Fixes the callable's handle, so that the hook does not ask builtins_choose() at each call. */
void callables_settle(const struct callable *callable, handle_t handle);

/* Undoes callables_settle() for every method. */
void callables_unsettle(void);

/* Takes one module's patches out, or puts them back. */
void callables_set_patched(struct module *module, bool patched);

/* Returns "owner.name", which is malloc'd and never freed, or "" if memory ran out. */
const char *callables_join(const char *owner, const char *name);
