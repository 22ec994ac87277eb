#include "utils/worktree/redirect.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"
#include "utils/worktree/carry.h"
#include "utils/worktree/git.h"

/* What may stand around a path in an option, a list, a test's id, or some code. */
#define SEPARATORS " \t\n'\"`=:,;()[]<>|&"

/* clang-format off */
__asm__(".pushsection .rodata\n"
	"redirect_python:\n"
	".incbin \"utils/worktree/sitecustomize.py\"\n"
	".byte 0\n"
	".popsection\n");
/* clang-format on */

extern const char redirect_python[];

/*
 * Where a path leads from the working directory. Links are followed only until it is in the
 * checkout, since an environment's python is one that leads out again. Malloc'd.
 */
static char *locate(const struct worktree *worktree, const char *text)
{
	char *path = memory_format("%s/%s", *text == '/' ? "" : worktree->start, text);

	path_normalize(path);
	for (size_t length = 0; path[length] && !path_below(path, worktree->checkout);) {
		length += strcspn(path + length + 1, "/") + 1;

		AUTO_FREE char *start = memory_check(strndup(path, length));
		AUTO_FREE char *real = realpath(start, NULL);

		if (real && path_below(real, worktree->checkout))
			memory_replace(&path, memory_format("%s%s", real, path + length));
	}
	return path;
}

/*
 * What to put for one path, malloc'd, or NULL to leave it. What only the checkout has stays there,
 * and so does an environment. A path in the command that is in neither is one to be written.
 */
static char *move_path(const struct worktree *worktree, const char *text, bool is_in_command)
{
	AUTO_FREE char *path = locate(worktree, text);
	const char *rest = path_below(path, worktree->checkout);

	if (*text != '/')
		return !rest && access(path, F_OK) == 0 ? memory_string(path) : NULL;
	if (!rest || carry_environment(worktree, rest))
		return NULL;

	AUTO_FREE char *moved = memory_format("%s%s%s%s", worktree->top, *rest ? "/" : "", rest,
					      text[strlen(text) - 1] == '/' ? "/" : "");

	return access(moved, F_OK) == 0 || (is_in_command && access(path, F_OK) != 0)
		       ? memory_string(moved)
		       : NULL;
}

/* The length of the path that starts here. The checkout's own path may have a separator in it. */
static size_t path_length(const struct worktree *worktree, const char *text)
{
	size_t known = text_starts_with(text, worktree->checkout) ? strlen(worktree->checkout) : 0;

	return known + strcspn(text + known, SEPARATORS);
}

static bool carry(struct worktree *worktree, const char *text, struct error *error)
{
	AUTO_FREE char *path = locate(worktree, text);
	const char *rest = path_below(path, worktree->checkout);

	return !rest || !*rest || text_starts_with(rest, ".git/") ||
	       carry_named(worktree, rest, error);
}

static const char *redirect(struct worktree *worktree, const char *text, bool is_in_command,
			    struct error *error)
{
	AUTO_FREE byte_array result = { 0 };
	bool is_one_path = access(text, F_OK) == 0;

	while (*text) {
		size_t length = is_one_path ? strlen(text) : path_length(worktree, text);
		AUTO_FREE char *path = memory_check(strndup(text, length ? length : 1));

		if (length && is_in_command && !carry(worktree, path, error))
			return NULL;

		/* In a shell's command, a bare .. may well follow a cd. */
		bool is_bare = is_in_command && !is_one_path && !path[strspn(path, "./")];
		AUTO_FREE char *moved =
			length && !is_bare ? move_path(worktree, path, is_in_command) : NULL;

		array_append(&result, moved ? moved : path, strlen(moved ? moved : path));
		text += strlen(path);
	}
	array_add(&result);
	return intern_string(&worktree->strings, (const char *)result.items);
}

const char *redirect_word(struct worktree *worktree, const char *word, struct error *error)
{
	return redirect(worktree, word, true, error);
}

static bool write_file(const char *folder, const char *name, const void *data, size_t size)
{
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);

	return file_create(path, data, size);
}

static bool install_hook(const struct worktree *worktree, const char *folder, struct error *error)
{
	AUTO_FREE byte_array tops = { 0 };

	array_append(&tops, worktree->checkout, strlen(worktree->checkout) + 1);
	array_append(&tops, worktree->top, strlen(worktree->top));
	return (mkdir(folder, S_IRWXU) == 0 && write_file(folder, "tops", tops.items, tops.count) &&
		write_file(folder, "sitecustomize.py", redirect_python, strlen(redirect_python))) ||
	       error_set(error, "cannot write in %s: %s", folder, strerror(errno));
}

bool redirect_environment(struct worktree *worktree, string_array *variables, struct error *error)
{
	AUTO_FREE char *hook = memory_format("%s/python", worktree->scratch.path);
	const char *given = getenv("PYTHONPATH");
	const char *others = redirect(worktree, given ? given : "", false, error);

	*array_add(variables) = worktree_keep(
		worktree, memory_format("PYTHONPATH=%s%s%s", hook, *others ? ":" : "", others));
	*array_add(variables) = worktree_keep(worktree, memory_format("PWD=%s", worktree->folder));

	/* `uv run` would otherwise install the worktree in the user's environment. */
	*array_add(variables) = worktree_keep(
		worktree, memory_format("UV_PROJECT_ENVIRONMENT=%s/uv", worktree->scratch.path));

	size_t replaced = variables->count;

	for (char **variable = environ; *variable; variable++) {
		bool is_kept = !git_is_local_variable(*variable);

		for (size_t i = 0; i < replaced; i++)
			is_kept &= strncmp(*variable, variables->items[i],
					   strcspn(variables->items[i], "=") + 1) != 0;
		if (is_kept)
			*array_add(variables) = redirect(worktree, *variable, false, error);
	}
	array_add(variables);
	return install_hook(worktree, hook, error);
}
