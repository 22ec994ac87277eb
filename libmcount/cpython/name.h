/* A function's Python name, while it is being worked out. */
#pragma once

#include "libmcount/code/modules.h"

/* The strings are malloc'd. Without a `qualname`, the call is not to be recorded. */
struct name {
	char *module;
	char *qualname;
	char *former_module; /* these two are NULL unless it has a former name; see format/name.h */
	char *former_qualname;
	const struct module *library; /* the function's binary, if the hook is in another */
	bool is_bare;		      /* shown without its module */
	bool is_native;
	uint8_t addition; /* 0, or an enum addition */
	enum frame_type type;
};

/* Makes the name `outer`.`member`; either may be NULL. Takes over `module` and `outer`. */
struct name names_in(char *module, char *outer, const char *member);

/* Frees the strings. */
void names_free(const struct name *name);

/* The part of a name after its last dot. */
const char *names_last(const char *name);
