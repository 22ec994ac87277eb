#include "utils/worktree/worktree.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"
#include "utils/worktree/carry.h"
#include "utils/worktree/git.h"

#define SHA256_DIGITS 64
#define SHORT_DIGITS 7
#define SUBMODULE_ENTRY "160000 commit "

/* The checkout or one of its submodules, with the commit that is wanted of it. */
struct repository {
	const char *prefix; /* from the top; it is empty or ends with a slash */
	const char *commit;
};

typedef ARRAY(struct repository) repository_array;

const char *worktree_keep(struct worktree *worktree, char *text)
{
	const char *kept = text ? intern_string(&worktree->strings, text) : NULL;

	free(text);
	return kept;
}

static const char *ask(struct worktree *worktree, const char *folder, const char *const *words,
		       struct error *error)
{
	return worktree_keep(worktree, git_run(folder, NULL, words, error));
}

static const char *find_commit(struct worktree *worktree, const char *folder, const char *revision,
			       struct error *error)
{
	AUTO_FREE char *wanted = memory_format("%s^{commit}", revision);
	const char *commit =
		*revision == '-'
			? NULL
			: ask(worktree, folder, GIT_LIST("rev-parse", "--verify", wanted), error);

	/* Git also passes a revision such as ^main, and prints that with its sign. */
	if (commit && *commit != '^')
		return commit;

	const char *is_shallow =
		ask(worktree, folder, GIT_LIST("rev-parse", "--is-shallow-repository"), error);

	error_set(
		error, "%s has no commit '%s'%s", folder, revision,
		is_shallow && strcmp(is_shallow, "true") == 0
			? "; it is a shallow clone, so fetch that commit, or clone with more depth"
			: "");
	return NULL;
}

static bool write_line(const char *target, const char *name, const char *text, struct error *error)
{
	AUTO_FREE char *path = memory_format("%s.git/%s", target, name);
	AUTO_FREE char *line = memory_format("%s%s", text, *text ? "\n" : "");

	return file_create(path, line, strlen(line)) ||
	       error_set(error, "cannot write %s: %s", path, strerror(errno));
}

/* With the history and the tags, since a build may ask Git for the project's version. */
static bool make_repository(struct worktree *worktree, const char *source, const char *target,
			    const char *commit, struct error *error)
{
	const char *const *formats =
		GIT_LIST(strlen(commit) == SHA256_DIGITS ? "GIT_DEFAULT_HASH=sha256"
							 : "GIT_DEFAULT_HASH=sha1",
			 "GIT_DEFAULT_REF_FORMAT=files");
	const char *common =
		ask(worktree, source, GIT_LIST("rev-parse", "--git-common-dir"), error);
	const char *tags = ask(
		worktree, source,
		GIT_LIST("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"), error);

	if (!common || !tags ||
	    !worktree_keep(worktree,
			   git_run("/", formats, GIT_LIST("init", "--template=", target), error)))
		return false;

	AUTO_FREE char *objects =
		memory_format("%s%s/objects", *common == '/' ? "" : source, common);
	AUTO_FREE char *shallow_path = memory_format("%s/../shallow", objects);
	size_t size;
	AUTO_FREE char *shallow = file_read(shallow_path, &size);

	if (shallow)
		shallow[size ? size - 1 : 0] = '\0';
	return write_line(target, "objects/info/alternates", objects, error) &&
	       write_line(target, "HEAD", commit, error) &&
	       write_line(target, "packed-refs", tags, error) &&
	       (!shallow || write_line(target, "shallow", shallow, error));
}

/* The user's repository does this, as only it has their filters, and can fetch what a clone lacks.
 */
static bool write_files(struct worktree *worktree, const char *source, const char *target,
			const char *commit, struct error *error)
{
	AUTO_FREE char *index = memory_format("GIT_INDEX_FILE=%s.git/index", target);

	return worktree_keep(worktree, git_run(source, GIT_LIST(index),
					       GIT_LIST("--work-tree", target, "read-tree", "-u",
							"--reset", commit),
					       error));
}

static bool is_same(const struct worktree *worktree, const char *path)
{
	AUTO_FREE char *old_path = memory_format("%s/%s", worktree->top, path);
	AUTO_FREE char *new_path = memory_format("%s/%s", worktree->checkout, path);
	size_t old_size, new_size;
	AUTO_FREE char *old = file_read(old_path, &old_size);
	AUTO_FREE char *new = file_read(new_path, &new_size);

	return old && new &&old_size == new_size &&memcmp(old, new, old_size) == 0;
}

/* This also lists the files that were only touched. `git diff` would not, but writes the index. */
static bool find_changes(struct worktree *worktree, const char *source,
			 struct repository repository, struct error *error)
{
	AUTO_FREE string_array names = { 0 };
	AUTO_FREE char *output = git_list(source,
					  GIT_LIST("diff-index", "-z", "--name-only",
						   "--ignore-submodules", repository.commit, "--"),
					  &names, error);

	array_for_each(name, &names) {
		const char *path =
			worktree_keep(worktree, memory_format("%s%s", repository.prefix, *name));

		if (!is_same(worktree, path))
			*array_add(&worktree->changed) = path;
	}
	return output;
}

/* One that the checkout has not set up stays empty on both sides. */
static bool find_submodules(struct worktree *worktree, const char *source,
			    struct repository repository, repository_array *pending,
			    struct error *error)
{
	AUTO_FREE string_array entries = { 0 };
	AUTO_FREE char *output = git_list(
		source, GIT_LIST("ls-tree", "-z", "-r", repository.commit), &entries, error);

	array_for_each(entry, &entries) {
		if (!text_starts_with(*entry, SUBMODULE_ENTRY))
			continue;

		const char *commit = *entry + strlen(SUBMODULE_ENTRY), *tab = strchr(commit, '\t');
		AUTO_FREE char *marker = memory_format("%s%s/.git", source, tab + 1);

		if (access(marker, F_OK) == 0)
			*array_add(pending) = (struct repository){
				worktree_keep(worktree,
					      memory_format("%s%s/", repository.prefix, tab + 1)),
				worktree_keep(worktree,
					      memory_format("%.*s", (int)(tab - commit), commit)),
			};
	}
	return output;
}

static bool extract(struct worktree *worktree, struct repository repository,
		    repository_array *pending, struct error *error)
{
	AUTO_FREE char *source = memory_format("%s/%s", worktree->checkout, repository.prefix);
	AUTO_FREE char *target = memory_format("%s/%s", worktree->top, repository.prefix);

	return (!*repository.prefix || find_commit(worktree, source, repository.commit, error)) &&
	       make_repository(worktree, source, target, repository.commit, error) &&
	       write_files(worktree, source, target, repository.commit, error) &&
	       find_changes(worktree, source, repository, error) &&
	       find_submodules(worktree, source, repository, pending, error) &&
	       carry_untracked(worktree, repository.prefix, error);
}

bool worktree_create(struct worktree *worktree, const char *revision, struct error *error)
{
	worktree->start = worktree_keep(worktree, getcwd(NULL, 0));
	worktree->checkout = ask(worktree, ".", GIT_LIST("rev-parse", "--show-toplevel"), error);
	if (!worktree->checkout)
		return false;
	if (!worktree->start || !path_below(worktree->start, worktree->checkout))
		return error_set(error, "the working directory is not in %s", worktree->checkout);

	const char *commit = find_commit(worktree, worktree->checkout, revision, error);
	const char *below = worktree->start + strlen(worktree->checkout);
	AUTO_FREE repository_array pending = { 0 };

	if (!commit || !scratch_create(&worktree->scratch, worktree->checkout, error))
		return false;
	worktree->label = worktree_keep(
		worktree, text_starts_with(commit, revision)
				  ? memory_format("%.*s", SHORT_DIGITS, commit)
				  : memory_format("%s (%.*s)", revision, SHORT_DIGITS, commit));

	/* The folder's name may be that of a package. */
	worktree->top = worktree_keep(worktree, memory_format("%s/tree/%s", worktree->scratch.path,
							      path_base(worktree->checkout)));
	worktree->folder = worktree_keep(worktree, memory_format("%s%s", worktree->top, below));
	*array_add(&pending) = (struct repository){ "", commit };
	while (pending.count)
		if (!extract(worktree, pending.items[--pending.count], &pending, error))
			return false;
	return access(worktree->folder, X_OK) == 0 ||
	       error_set(error, "%s has no folder %s", worktree->label, below + 1);
}

void worktree_remove(struct worktree *worktree)
{
	scratch_remove(&worktree->scratch);
	free(worktree->changed.items);
	map_free(&worktree->carried);
	intern_free(&worktree->strings);
}
