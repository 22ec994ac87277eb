#include "utils/worktree/git.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"

static const char *const settings[] = {
	"core.hooksPath=/dev/null",
	"core.fsmonitor=",
	"core.splitIndex=false",
	"core.sparseCheckout=false",
	"index.sparse=false",
	"submodule.recurse=false",
	"gc.auto=0",
	"maintenance.auto=false",
};

bool git_is_local_variable(const char *variable)
{
	return fnmatch("GIT_@(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)=*",
		       variable, FNM_EXTMATCH) == 0;
}

static void add_all(string_array *array, const char *const *list)
{
	for (; list && *list; list++)
		*array_add(array) = *list;
}

/* Returns 0 or an errno. */
static int spawn(const char *folder, const char *const *variables, const char *const *words,
		 const int outputs[2], pid_t *pid)
{
	AUTO_FREE string_array command = { 0 };
	AUTO_FREE string_array environment = { 0 };
	posix_spawn_file_actions_t actions;

	add_all(&command, GIT_LIST("git", "-C", folder));
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		add_all(&command, GIT_LIST("-c", settings[i]));
	add_all(&command, words);
	array_add(&command);

	/* Of two with one name, the first counts. */
	add_all(&environment, variables);
	for (char **variable = environ; *variable; variable++)
		if (!git_is_local_variable(*variable))
			*array_add(&environment) = *variable;
	array_add(&environment);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, outputs[0], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, outputs[1], STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	int cause = posix_spawnp(pid, "git", &actions, NULL, (char *const *)command.items,
				 (char *const *)environment.items);

	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

static char *read_back(int fd, size_t *size)
{
	off_t end = lseek(fd, 0, SEEK_END);
	char *text = memory_zeroed((size_t)(end > 0 ? end : 0) + 1, 1);

	*size = end > 0 && file_read_at(fd, text, (size_t)end, 0) ? (size_t)end : 0;
	return text;
}

static char *run(const char *folder, const char *const *variables, const char *const *words,
		 size_t *size, struct error *error)
{
	AUTO_CLOSE int out = memfd_create("git", MFD_CLOEXEC);
	AUTO_CLOSE int err = memfd_create("git", MFD_CLOEXEC);
	int status = 0;
	pid_t pid = 0;
	int cause = out < 0 || err < 0 ? errno
				       : spawn(folder, variables, words, (int[]){ out, err }, &pid);

	if (cause || waitpid(pid, &status, 0) < 0) {
		error_set(error, "cannot run git: %s", strerror(cause ? cause : errno));
		return NULL;
	}
	if (!status)
		return read_back(out, size);

	AUTO_FREE char *said = read_back(err, size);

	error_set(error, "git: %.*s", (int)strcspn(said, "\n"), said);
	return NULL;
}

char *git_run(const char *folder, const char *const *variables, const char *const *words,
	      struct error *error)
{
	size_t size;
	char *output = run(folder, variables, words, &size, error);

	if (output && size && output[size - 1] == '\n')
		output[size - 1] = '\0';
	return output;
}

char *git_list(const char *folder, const char *const *words, string_array *parts,
	       struct error *error)
{
	size_t size;
	char *output = run(folder, NULL, words, &size, error);

	for (size_t at = 0; output && at < size; at += strlen(output + at) + 1)
		*array_add(parts) = output + at;
	return output;
}
