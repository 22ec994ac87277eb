/* Running Git in a way that changes nothing in a repository, and runs none of its hooks. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"

/* For a list of words or variables, which ends with NULL. */
#define GIT_LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Whether NAME=VALUE is one by which Git tells a hook where the repository is. */
bool git_is_local_variable(const char *variable);

/*
 * Runs Git in the folder, with more variables unless `variables` is NULL. Returns its output
 * without the last newline, malloc'd, or else NULL and what Git has said.
 */
char *git_run(const char *folder, const char *const *variables, const char *const *words,
	      struct error *error);

/* For a command that is given -z: adds the parts of its output, which lie in the result. */
char *git_list(const char *folder, const char *const *words, string_array *parts,
	       struct error *error);
