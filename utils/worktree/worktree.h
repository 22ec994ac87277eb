/*
 * A commit of the user's checkout, in a temporary folder. That is a repository of its own, which
 * borrows the checkout's objects, so the checkout's repository never hears of it.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/worktree/scratch.h"

/* Starts zeroed. The folders' paths are absolute, and have no symbolic links. */
struct worktree {
	const char *label;    /* such as "main (1a2b3c4)" */
	const char *checkout; /* the top of the user's */
	const char *top;
	const char *start;  /* the working directory */
	const char *folder; /* what matches that in the worktree */

	/* These have paths from the top. */
	string_array changed; /* the tracked files that the checkout has otherwise, or not at all */
	MAP(uint64_t) carried; /* the mtimes of the files that carry.h has copied */

	struct scratch scratch; /* which has room for the caller's files too */
	struct intern strings;
};

/* For the checkout around the working directory. Call worktree_remove() even if this fails. */
bool worktree_create(struct worktree *worktree, const char *revision, struct error *error);
void worktree_remove(struct worktree *worktree);

/* Takes over malloc'd text, and returns a copy that lasts as long as the worktree. */
const char *worktree_keep(struct worktree *worktree, char *text);
