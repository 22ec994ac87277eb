#include "utils/record/in_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/record/launch.h"
#include "utils/record/procfs.h"

#define MAX_COMMAND_SIZE 4096

int in_process_detach(void)
{
	const char *named = getenv(LAYOUT_HOST);
	int program = named ? (int)path_number(named, "") : getppid(), child = fork();

	if (child > 0)
		_exit(0);
	setsid();
	return child < 0 ? -1 : program;
}

void in_process_open(struct in_process_host *host, int pid, struct command *command)
{
	AUTO_FREE char *path = memory_format("/proc/%d/cmdline", procfs_pid(pid));
	char *words = command->storage = memory_zeroed(MAX_COMMAND_SIZE + 1, 1);
	ssize_t size = file_read_start(path, words, MAX_COMMAND_SIZE);

	for (const char *at = words; at - words < size; at += strlen(at) + 1)
		*array_add(&command->words) = at;
	*host = (struct in_process_host){ pid, (int)syscall(SYS_pidfd_open, pid, 0) };
}

void in_process_announce(const char *run_folder)
{
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	dprintf(STDOUT_FILENO, "%d %s", getpid(), run_folder);
	launch_step_aside(false);
	dup2(STDOUT_FILENO, STDERR_FILENO);
}

void in_process_keep_warnings(const char *run_folder, int header)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_WARNINGS, run_folder);

	dup2(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), STDERR_FILENO);
	fcntl(header, F_DUPFD_CLOEXEC, 0);
}

bool in_process_has_ended(const struct in_process_host *host, const struct control *control)
{
	if (control->paused & PAUSE_ENDED)
		return true;
	if (host->fd >= 0)
		return poll(&(struct pollfd){ host->fd, POLLIN, 0 }, 1, 0) > 0;
	return kill(host->pid, 0) != 0 && errno == ESRCH;
}
