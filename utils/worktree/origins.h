/* Whether each side of xtrace check --against has run its own code, going by its trace. */
#pragma once

#include "utils/trace/trace.h"
#include "utils/worktree/worktree.h"

/* What the worktree's runs have used. Starts zeroed. */
struct origins {
	struct intern carried; /* files that the commit lacks */
	bool has_own_binary;
};

/*
 * For a trace from the worktree. The environments in the checkout become libraries, as they are for
 * the other side.
 */
bool origins_check_old(const struct worktree *worktree, struct trace *trace, struct origins *used,
		       struct error *error);

/* For a trace from the checkout. */
bool origins_check_new(const struct worktree *worktree, const struct trace *trace,
		       struct error *error);

/* NULL if no native source file has changed. */
const char *origins_changed_native_source(const struct worktree *worktree);
