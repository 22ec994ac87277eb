#include "cmds/arrow/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

/* With the usual 64 KB, the two processes would take turns instead of working at once. */
#define PIPE_BYTES (1 << 20)

bool reader_fail(struct reader *reader, const char *doing, int cause)
{
	snprintf(reader->error, sizeof(reader->error), "xtrace: cannot %s: %s", doing,
		 strerror(cause));
	return false;
}

static int spawn(struct reader *reader, int output, char **words, char **environment)
{
	posix_spawn_file_actions_t actions;
	int cause = posix_spawn_file_actions_init(&actions);

	if (cause)
		return cause;
	cause = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!cause)
		cause = posix_spawn_file_actions_adddup2(&actions, reader->messages, STDERR_FILENO);
	if (!cause)
		cause = posix_spawn(&reader->pid, words[0], &actions, NULL, words, environment);
	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

bool reader_start(struct reader *reader, char **words, char **environment)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return reader_fail(reader, "make a pipe", errno);
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	reader->output = ends[0];

	/* A second pipe could fill up while the first is being read. */
	reader->messages = memfd_create("xtrace-messages", MFD_CLOEXEC);

	int cause = reader->messages < 0 ? errno : spawn(reader, ends[1], words, environment);

	close(ends[1]);
	if (!cause)
		return true;
	reader->pid = 0;
	close(reader->output);
	if (reader->messages >= 0)
		close(reader->messages);
	return reader_fail(reader, "start the command that reads the trace", cause);
}

int reader_stop(struct reader *reader)
{
	int status = 0;

	if (!reader->pid)
		return 0;

	/* After a fork, or once the program has reaped it, the pid is no child of this process. */
	if (waitpid(reader->pid, &status, WNOHANG) == 0) {
		kill(reader->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(reader->pid, &status, 0));
	}
	close(reader->output);
	close(reader->messages);
	reader->pid = 0;
	return status;
}

static void explain_early_end(struct reader *reader)
{
	char said[sizeof(reader->error)] = "";
	off_t size = lseek(reader->messages, 0, SEEK_END);
	ssize_t length = pread(reader->messages, said, sizeof(said) - 1,
			       MAX(size - (off_t)sizeof(said) + 1, 0));
	int status = reader_stop(reader);

	if (length > 0)
		said[length - 1] = '\0';

	const char *newline = strrchr(said, '\n');

	if (WIFSIGNALED(status))
		snprintf(reader->error, sizeof(reader->error),
			 "xtrace: the command that reads the trace was killed by signal %d",
			 WTERMSIG(status));
	else
		snprintf(reader->error, sizeof(reader->error), "%s",
			 newline && newline[1] ? newline + 1
			 : *said	       ? said
					       : "xtrace: the table ends early");
}

bool reader_read(struct reader *reader, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got =
			TEMP_FAILURE_RETRY(read(reader->output, (char *)bytes + done, size - done));

		if (got < 0)
			return reader_fail(reader, "read the table", errno);
		if (!got) {
			explain_early_end(reader);
			return false;
		}
		done += (size_t)got;
	}
	return true;
}
