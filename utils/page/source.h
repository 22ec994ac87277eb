/*
 * The source of functions. A trace can name any file and line, and a page is sent to other people,
 * so text is given only from a file of source code whose line plainly defines that very function,
 * and only up to the end of the definition. The bodies of modules and classes are never given.
 */
#pragma once

#include "utils/source/sources.h"

struct excerpt {
	char *text;    /* lines, safe to show; malloc'd, or NULL if there is none */
	bool is_cut;   /* the function is longer */
	bool is_newer; /* the file has changed since recording began */
};

struct excerpt sources_find(struct sources *sources, const struct trace *trace,
			    const struct function *function);
