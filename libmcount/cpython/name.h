/* A function's Python name, while it is being worked out. */
#pragma once

#include "libmcount/code/modules.h"

/* The strings are malloc'd. Without a `qualname`, the call is not to be recorded. */
struct name {
	char *module;
	char *qualname;
	const struct module *library; /* where the function is, if that is not where the hook is */
	bool is_bare;		      /* it is shown without its module */
	bool is_native;
	enum frame_type type;
};

/* Takes two malloc'd strings, either of which may be NULL, and adds `member` if there is one. */
struct name names_in(char *module, char *outer, const char *member);

/* The part of a name after its last dot. */
const char *names_last(const char *name);
