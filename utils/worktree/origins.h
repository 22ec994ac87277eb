/* Whether each side of xtrace check --against has run its own code, going by its trace. */
#pragma once

#include "utils/trace/trace.h"
#include "utils/worktree/worktree.h"

/*
 * For a trace from the worktree. The environments in the checkout become libraries, as they are for
 * the other side. The carried files that have run are added to `carried`.
 */
bool origins_check_old(const struct worktree *worktree, struct trace *trace, struct intern *carried,
		       struct error *error);

/* For a trace from the checkout. */
bool origins_check_new(const struct worktree *worktree, const struct trace *trace, struct error *error);
