#include "utils/worktree/carry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/record/copy.h"
#include "utils/worktree/git.h"

/* A larger file is more likely a data set or a dump than something that the code needs. */
#define LARGEST_IGNORED (256 << 20)

#define BYTECODE "@(__pycache__|*.py[co])"

static bool exists(const char *top, const char *path, size_t length, const char *more)
{
	AUTO_FREE char *whole = memory_format("%s/%.*s%s", top, (int)length, path, more);
	struct stat status;

	return lstat(whole, &status) == 0;
}

/* With the slash after it. */
static size_t parent_length(const char *path)
{
	return (size_t)(path_base(path) - path);
}

size_t carry_environment(const struct worktree *worktree, const char *path)
{
	for (size_t length = 0; path[length];) {
		length += strcspn(path + length + 1, "/") + 1;
		if (exists(worktree->checkout, path, length, "/pyvenv.cfg") ||
		    exists(worktree->checkout, path, length, "/conda-meta"))
			return length;
	}
	return 0;
}

/* False if a link is in the way, since that may lead out of the worktree. */
static bool make_parents(const struct worktree *worktree, char *target)
{
	bool is_made = true;

	for (char *slash = target + strlen(worktree->top);
	     is_made && (slash = strchr(slash + 1, '/'));) {
		struct stat status;

		*slash = '\0';
		is_made = mkdir(target, 0777) == 0 ||
			  (lstat(target, &status) == 0 && S_ISDIR(status.st_mode));
		*slash = '/';
	}
	return is_made;
}

static uint64_t modified_at(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

/* The copy keeps its time, so make takes it for older than the commit's sources. */
static bool copy_regular(int from, const struct stat *status, const char *target)
{
	AUTO_CLOSE int to = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				 status->st_mode & ACCESSPERMS);

	return to >= 0 && copy_bytes(from, 0, (uint64_t)status->st_size, to) &&
	       futimens(to, (struct timespec[]){ status->st_atim, status->st_mtim }) == 0;
}

/* Leaves out what is not a file that can be read. A link to a file becomes a copy of that. */
static bool copy(struct worktree *worktree, const char *path, bool is_named, struct error *error)
{
	AUTO_FREE char *source = memory_format("%s/%s", worktree->checkout, path);
	AUTO_FREE char *target = memory_format("%s/%s", worktree->top, path);
	AUTO_CLOSE int from = file_open(source, O_RDONLY);
	struct stat status;

	if (from < 0 || fstat(from, &status) != 0 ||
	    (!is_named && status.st_size > LARGEST_IGNORED) ||
	    exists(worktree->top, path, strlen(path), "") || !make_parents(worktree, target))
		return true;
	if (!copy_regular(from, &status, target) || stat(target, &status) != 0)
		return error_set(error, "cannot copy %s to %s: %s", source, target,
				 strerror(errno));
	*map_at(&worktree->carried, path, strlen(path)) = modified_at(&status);
	return true;
}

static bool link_environment(struct worktree *worktree, const char *path, size_t length,
			     struct error *error)
{
	AUTO_FREE char *source = memory_format("%s/%.*s", worktree->checkout, (int)length, path);
	AUTO_FREE char *target = memory_format("%s/%.*s", worktree->top, (int)length, path);

	return !make_parents(worktree, target) || symlink(source, target) == 0 || errno == EEXIST ||
	       error_set(error, "cannot make the link %s: %s", target, strerror(errno));
}

static bool is_bytecode(const char *path)
{
	return fnmatch(BYTECODE, path_base(path), FNM_EXTMATCH) == 0;
}

static bool has_python_file(const char *folder)
{
	DIR *entries = opendir(folder);
	const struct dirent *entry = NULL;

	while (entries && (entry = readdir(entries)) && fnmatch("*.py", entry->d_name, 0) != 0)
		continue;
	if (entries)
		closedir(entries);
	return entry != NULL;
}

static bool is_generated_part(const struct worktree *worktree, const char *path)
{
	AUTO_FREE char *folder = memory_format("%s/%s", worktree->checkout, path);

	return *path_base(path) != '.' &&
	       (fnmatch("*.egg-info", path, 0) == 0 || has_python_file(folder) ||
		exists(worktree->checkout, path, parent_length(path), "__init__.py"));
}

static bool copy_folder(struct worktree *worktree, const char *path, struct error *error)
{
	AUTO_FREE char *folder = memory_format("%s/%s", worktree->checkout, path);
	FTS *walk = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	bool is_copied = true;

	for (FTSENT *entry; is_copied && walk && (entry = fts_read(walk));) {
		if (is_bytecode(entry->fts_path) || strcmp(entry->fts_name, ".git") == 0)
			fts_set(walk, entry, FTS_SKIP);
		else
			is_copied = copy(worktree, entry->fts_path + strlen(worktree->checkout) + 1,
					 false, error);
	}
	if (walk)
		fts_close(walk);
	return is_copied;
}

/* Git ends a folder's name with a slash. */
static bool carry_entry(struct worktree *worktree, char *path, bool is_ignored, struct error *error)
{
	bool is_folder = path[strlen(path) - 1] == '/';

	path[strlen(path) - is_folder] = '\0';

	size_t environment = carry_environment(worktree, path);

	if (environment)
		return link_environment(worktree, path, environment, error);
	if (!is_ignored || is_bytecode(path) ||
	    !exists(worktree->top, path, parent_length(path), ""))
		return true;
	return is_folder ? !is_generated_part(worktree, path) || copy_folder(worktree, path, error)
			 : copy(worktree, path, false, error);
}

bool carry_untracked(struct worktree *worktree, const char *prefix, struct error *error)
{
	AUTO_FREE char *source = memory_format("%s/%s", worktree->checkout, prefix);

	for (int is_ignored = 0; is_ignored <= 1; is_ignored++) {
		AUTO_FREE string_array names = { 0 };
		AUTO_FREE char *output =
			git_list(source,
				 GIT_LIST("ls-files", "-z", "--others", "--directory",
					  "--exclude-standard", is_ignored ? "--ignored" : NULL),
				 &names, error);

		if (!output)
			return false;
		array_for_each(name, &names) {
			AUTO_FREE char *path = memory_format("%s%s", prefix, *name);

			if (!carry_entry(worktree, path, is_ignored, error))
				return false;
		}
	}
	return true;
}

bool carry_named(struct worktree *worktree, const char *path, struct error *error)
{
	size_t environment = carry_environment(worktree, path);

	return environment ? link_environment(worktree, path, environment, error)
			   : copy(worktree, path, true, error);
}

bool carry_is_intact(const struct worktree *worktree, const char *path)
{
	const uint64_t *modified = map_find(&worktree->carried, path, strlen(path));
	AUTO_FREE char *copy = memory_format("%s/%s", worktree->top, path);
	struct stat status;

	return modified && stat(copy, &status) == 0 && modified_at(&status) == *modified;
}
