/*
 * Makes a command that was meant for the checkout use the worktree: through its words, its
 * environment, and Python's imports. origins.h then checks that this has worked.
 */
#pragma once

#include "utils/worktree/worktree.h"

/*
 * The word as the worktree needs it, with the files that it names carried over. It may hold several
 * paths, as a shell's command does. The result belongs to the worktree, and is NULL on failure.
 */
const char *redirect_word(struct worktree *worktree, const char *word, struct error *error);

/* Fills in a list that can stand for `environ`. Its texts belong to the worktree. */
bool redirect_environment(struct worktree *worktree, string_array *variables, struct error *error);
