/*
 * What a worktree gets from the checkout, because a command needs it and no commit has it. Files
 * are copied, so that the command cannot change the user's. Virtual environments are linked. Paths
 * here are from the top, and nothing that the commit has is replaced.
 */
#pragma once

#include "utils/worktree/worktree.h"

/*
 * For one repository: its environments, the ignored files that lie among the commit's, and the
 * ignored folders that are generated parts of a Python project. Folders such as build/ stay behind.
 */
bool carry_untracked(struct worktree *worktree, const char *prefix, struct error *error);

/* For a path in the command: the file itself, or the environment that it is in. */
bool carry_named(struct worktree *worktree, const char *path, struct error *error);

/* The length of the part of the path that is an environment in the checkout, or 0. */
size_t carry_environment(const struct worktree *worktree, const char *path);

/* Whether the worktree's file is a copy that the command has not made anew. */
bool carry_is_intact(const struct worktree *worktree, const char *path);
