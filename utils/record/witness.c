#include "utils/record/witness.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/record/procfs.h"

#define POLL_MILLISECONDS 50

/* Any other request is the number of a signal. */
enum {
	REQUEST_WATCH = -1,
	REQUEST_REST = -2
};

static void close_all_but(int kept)
{
	DIR *stream = opendir("/proc/self/fd");

	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		int fd = (int)path_number(entry->d_name, "");

		if (entry->d_name[0] != '.' && fd != kept && fd != dirfd(stream))
			close(fd);
	}
	if (stream)
		closedir(stream);
}

/* If pkill matched it as well as xtrace, that would pass for a signal to the group. */
static void change_name(void)
{
	int fd = open("/proc/self/cmdline", O_RDONLY);
	char buffer[4096];
	size_t size = 0;

	prctl(PR_SET_NAME, "group-witness");
	if (fd < 0)
		return;
	for (ssize_t length; (length = read(fd, buffer, sizeof(buffer))) > 0;)
		size += (size_t)length;
	close(fd);

	/* Without AT_BASE the loader was run as a program, and the first words are its own. */
	if (getauxval(AT_BASE))
		memset(program_invocation_name, 0, size);
}

static bool take_signal(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	return sigtimedwait(&only, NULL, &(struct timespec){ 0 }) == number;
}

static bool has_message(int channel)
{
	return poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, POLL_MILLISECONDS) != 0;
}

static _Noreturn void serve(int channel, pid_t parent, pid_t program)
{
	pid_t number = procfs_pid(program);
	bool watching = false;

	close_all_but(channel);
	change_name();
	for (int request;;) {
		while (watching && !has_message(channel))
			if (!procfs_is_stopped(number) && getppid() == parent)
				kill(parent, SIGCONT);
		if (read(channel, &request, sizeof(request)) != sizeof(request))
			_exit(0);
		if (request < 0)
			watching = request == REQUEST_WATCH;

		bool saw = request > 0 && take_signal(request);

		send(channel, &saw, sizeof(saw), MSG_NOSIGNAL);
	}
}

void witness_start(struct witness *witness, pid_t program)
{
	pid_t parent = getpid();
	int ends[2];

	*witness = (struct witness){ 0 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return;

	/* Where a standard stream is closed, it must not become one. */
	int channel = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	pid_t pid = channel < 0 ? -1 : fork();

	if (pid == 0)
		serve(ends[1], parent, program);
	close(ends[0]);
	close(ends[1]);
	if (pid > 0)
		*witness = (struct witness){ pid, channel };
	else if (channel >= 0)
		close(channel);
}

void witness_end(struct witness *witness)
{
	if (!witness->pid)
		return;
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	close(witness->channel);
	witness->pid = 0;
}

static bool ask(const struct witness *witness, int request)
{
	bool answer = false;

	if (!witness->pid || send(witness->channel, &request, sizeof(request), MSG_NOSIGNAL) < 0)
		return false;

	/* It may have been stopped with the group, and xtrace continued alone. */
	while (!has_message(witness->channel)) {
		siginfo_t info = { 0 };

		if (waitid(P_PID, (id_t)witness->pid, &info, WSTOPPED | WNOHANG) == 0 &&
		    info.si_pid)
			kill(witness->pid, SIGCONT);
	}
	return read(witness->channel, &answer, sizeof(answer)) == sizeof(answer) && answer;
}

bool witness_saw(const struct witness *witness, int number)
{
	return ask(witness, number);
}

void witness_watch(const struct witness *witness, bool watching)
{
	ask(witness, watching ? REQUEST_WATCH : REQUEST_REST);
}
