#include "utils/worktree/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"

/* A command that has outlived this process may still be making files. */
#define REMOVAL_ATTEMPTS 10

/* It follows no link, and enters no other file system. */
static bool remove_tree(char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D)
			chmod(entry->fts_path, S_IRWXU);
		else if (entry->fts_info == FTS_DP)
			rmdir(entry->fts_path);
		else
			unlink(entry->fts_path);
	}
	if (walk)
		fts_close(walk);
	return access(path, F_OK) != 0;
}

/* It keeps nothing open that someone could be waiting on, such as a pipe from standard output. */
static _Noreturn void remove_at_end(char *path, int lifeline)
{
	AUTO_FREE number_array fds = file_list_numbered("/proc/self/fd", "");
	char byte;

	dup2(lifeline, STDIN_FILENO);
	array_for_each(fd, &fds)
		close((int)*fd);
	signal(SIGTERM, SIG_IGN);
	if (chdir("/") == 0 && read(STDIN_FILENO, &byte, 1) == 0)
		for (int i = 0; i < REMOVAL_ATTEMPTS && !remove_tree(path); i++)
			sleep(1);
	_exit(0);
}

/* The remover is a grandchild in another session, so that a signal to the group spares it. */
static bool start_remover(struct scratch *scratch)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;

	pid_t child = fork();

	if (child == 0) {
		close(ends[1]);
		setsid();
		if (fork() == 0)
			remove_at_end(scratch->path, ends[0]);
		_exit(0);
	}
	file_close_at(&ends[0]);
	scratch->lifeline = ends[1];
	return child > 0 && waitpid(child, NULL, 0) == child;
}

bool scratch_create(struct scratch *scratch, const char *outside, struct error *error)
{
	const char *given = getenv("TMPDIR");
	AUTO_FREE char *parent = given ? realpath(given, NULL) : NULL;

	if (!parent || path_below(parent, outside))
		memory_replace(&parent, realpath("/tmp", NULL));
	if (!parent || path_below(parent, outside))
		return error_set(error, "set TMPDIR to a folder outside %s", outside);
	*scratch = (struct scratch){ memory_format("%s/xtrace-against-XXXXXX", parent), -1 };
	if (!mkdtemp(scratch->path)) {
		error_set(error, "cannot make a folder in %s: %s; set TMPDIR", parent,
			  strerror(errno));
		memory_replace(&scratch->path, NULL);
		return false;
	}
	return start_remover(scratch) ||
	       error_set(error, "cannot start a process: %s", strerror(errno));
}

void scratch_remove(struct scratch *scratch)
{
	if (!scratch->path)
		return;
	remove_tree(scratch->path);
	file_close_at(&scratch->lifeline);
	memory_replace(&scratch->path, NULL);
}
